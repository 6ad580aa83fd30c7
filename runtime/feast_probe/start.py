"""Start the probe, which looks at a store from inside a serving container. To spare memory, it imports no Feast.

This loads the modules that the first argument holds, runs the last one's `main`, and prints the answer as JSON.
"""

import base64
import json
import signal
import sys
import types
import zlib

if __name__ == "__main__":
    sys.path[:] = filter(None, sys.path)  # The working directory is the user's repository.
    sources, given, seconds = json.loads(zlib.decompress(base64.urlsafe_b64decode(sys.argv[1])))
    signal.alarm(seconds)  # Closing the connection does not end a command.
    for name, source in sources.items():
        sys.modules[name] = module = types.ModuleType(name)
        exec(source, vars(module))
    print("\nfeast-probe:", json.dumps(module.main(**given)))
