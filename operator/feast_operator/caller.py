"""Tells the watcher of the runtime's call for one store, and waits until it has answered: `caller.py SOCKET FOLDER`.

It starts once for each store, so it imports next to nothing.
"""

import socket
import sys

if __name__ == "__main__":
    with socket.socket(socket.AF_UNIX) as watcher:
        watcher.connect(sys.argv[1])
        watcher.sendall(f"{sys.argv[2]}\n".encode())
        watcher.recv(1)
