"""Small fleets for tests, and what a result says of them."""

import yaml

from tests.support.manifests import NO_AUTH, services, store

HUB = services(registry={"local": {"server": {}}})


def member(name, *patches, **metadata):
    return store(NO_AUTH, *patches, name=name, **metadata)


def members(names, *patches):
    return [member(name, *patches) for name in names]


def uses(hub, **more):
    return services(registry={"remote": {"feastRef": {"name": hub, **more}}})


def image(name, **fields):
    return services(onlineStore={"server": {"image": name, **fields}})


def save(folder, *stores):
    """Write each store to a file of its own, and return the folder."""
    folder.mkdir(exist_ok=True)
    for item in stores:
        (folder / f"{item['metadata']['name']}.yaml").write_text(yaml.safe_dump(item))
    return folder


def running(space):
    """The names of the stores that have a Deployment."""
    return [name.removeprefix("feast-") for name in space.names("Deployment")]


def bare(node):
    """A part of a result, with no namespace before the names of stores."""
    if isinstance(node, dict):
        return {key: bare(value) for key, value in node.items()}
    return list(map(bare, node)) if isinstance(node, list) else node.rpartition("/")[2]


def pruned(result):
    return bare(result["fleet"]["pruned"])


def kept(result):
    return {bare(it["store"]): it["reason"] for it in result["fleet"]["kept"]}
