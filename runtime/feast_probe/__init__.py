"""Looks at a store from inside its serving container. It shares that container's memory, so it never imports Feast."""
