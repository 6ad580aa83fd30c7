"""The steps of a release. Each runs in a Job, with the Feast of the store's own image."""
