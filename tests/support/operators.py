"""Waiting for a running operator."""

import time

from tests.support import cluster


def eventually(check):
    """Wait as `cluster.eventually` does, but ask seldom, and for longer than the watcher's longest pause of 60 s."""
    return cluster.eventually(check, seconds=180, pause=lambda: time.sleep(0.3))
