"""The containers that lay out the feature repository, and apply it, before the servers start."""

from __future__ import annotations

from .._data import Object, filled, without
from .._spec.defaults import Facts, default_image
from .._spec.store import Store
from .containers import inherited, merged_env
from .init_script import COMMIT, init_arguments
from .volumes import Volume


def init_image(store: Store, facts: Facts) -> str:
    return store.spec.services.init_image or default_image(store, facts)


def init_containers(store: Store, facts: Facts, config: Object, volumes: list[Volume]) -> list[Object]:
    if store.spec.services.disable_init_containers:
        return []
    git, mounts = store.source.git, [mount for volume in volumes for mount in volume.mounts]
    # Until a release has looked the commit up, the ref stands in for it.
    pin = [{"name": COMMIT, "value": git.ref or "HEAD"}] if git and store.extensions.release else []
    common = {"image": init_image(store, facts), "resources": _resources(store)}
    containers = [
        filled(
            name="feast-init",
            **common,
            command=["bash", "-c"],
            args=init_arguments(store),
            workingDir=store.data_root,
            env=merged_env([config], git.env if git else None, pin),
            envFrom=git and git.env_from,
            volumeMounts=mounts,
        )
    ]
    if store.applies_on_start:
        env, env_from, user_mounts = inherited(store)
        containers.append(
            filled(
                name="feast-apply",
                **common,
                command=["feast", "apply"],
                workingDir=store.repo_dir,
                env=env,
                envFrom=env_from,
                volumeMounts=[*user_mounts, *mounts],
            )
        )
    return containers


def _resources(store: Store) -> Object:
    """Return the resources of the init containers, which are a server's if every server has some.

    A quota then insists on them, and the pod's total stays the same.
    """
    if not all(server.resources for server in store.data_servers):
        return {}
    return without(store.servers.get("online", store.data_servers[0]).resources or {}, "claims")
