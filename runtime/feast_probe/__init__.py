"""The requests of a probe, which need no Feast."""
