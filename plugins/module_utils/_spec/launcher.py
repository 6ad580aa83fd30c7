"""Which of a store's servers start through the launcher, and which of those check tokens."""

from __future__ import annotations

from .._data import Object, dig, merge_patch
from .feast_versions import Version
from .store import Store

RUNTIME_DIR = "/opt/feast-runtime"
SCRIPT = f"{RUNTIME_DIR}/feast_launcher.py"
# With -S the launcher's own Python skips the image's start-up hooks, and leaves them for Feast's.
START = ("python3", "-S", SCRIPT)
CHECK_TOKENS = "--check-tokens"
STORE_VARIABLE = "FEAST_RUNTIME_STORE"
"""Tells the gate its store's name."""


def danger(version: Version | None) -> str:
    """Say whom a Feast of that version serves by itself."""
    if version and version >= (0, 69):
        return "without its gate, Feast serves every pod of the cluster until permissions exist"
    return "without the token check, Feast serves anyone who makes up a token" + " (up to 0.68)" * (not version)


def is_on(store: Store) -> bool:
    return store.extensions.launcher is not False and not store.launcher_declined


def needs_token_check(store: Store) -> bool:
    """Tell whether the servers have Kubernetes authorization, once `featureStoreYaml` has had its say."""
    config = merge_patch({"auth": {"type": store.auth_type}}, store.extensions.feature_store_yaml)
    return str(dig(config, "auth", "type")).lower() == "kubernetes"


def has_gate(store: Store) -> bool:
    """Say whether the store's servers get the launcher's gate."""
    return is_on(store) and needs_token_check(store)


def own_commands(store: Store) -> dict[str, list[str]]:
    """Return the commands that `podPatch` puts in place of ours, by role. An empty one leaves it to the image."""
    patch = store.extensions.pod_patch
    containers: list[Object] = dig(patch, "spec", "containers") or []
    parents = (patch, patch.get("spec") or {}, *(it for it in containers if "name" not in it))
    replaces_all = any("$patch" in parent for parent in parents)
    return {
        it["name"]: it.get("command") or []
        for it in containers
        if it.get("name") in store.servers and (replaces_all or "$patch" in it or "command" in it)
    }


def lacks_token_check(store: Store, deployment: Object) -> bool:
    """Say whether a live Deployment has a server without the token check that this spec would give it."""
    ours = store.servers.keys() - own_commands(store).keys() if has_gate(store) else ()
    containers = deployment["spec"]["template"]["spec"]["containers"]
    return any(it["name"] in ours and CHECK_TOKENS not in it.get("command", ()) for it in containers)


def lacks_gate(deployment: Object) -> bool:
    """Say whether a Deployment's servers are from before the gate, or go without it."""
    containers = deployment["spec"]["template"]["spec"]["containers"]
    return not any(it["name"] == STORE_VARIABLE for container in containers for it in container.get("env", ()))
