"""All that exists only to steer `ansible-operator`, the SDK's process.

It tells the watcher two things: that we lead, and that it is time to resync a store.
"""
