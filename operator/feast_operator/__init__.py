"""The process beside `ansible-operator`: it starts the SDK, and watches what the SDK cannot afford to."""
