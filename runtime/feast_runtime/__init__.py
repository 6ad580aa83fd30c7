"""The code that runs in a store's pods, with the image's own Python (3.10 or later) and its Feast."""
