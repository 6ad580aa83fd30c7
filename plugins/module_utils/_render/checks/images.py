"""Finds the settings that an image's Feast is too old for, or has no driver for."""

from __future__ import annotations

from collections.abc import Iterator

from ..._data import Object, dig
from ..._errors import Problem, dotted
from ..._spec import feast_versions
from ..._spec.feast_versions import Version, is_published, spelt, version_of
from ..._spec.store import STORE_PATHS
from ..pods import IMAGE_USER
from .finished import Finished

_PATHS = {
    "online_store": STORE_PATHS["online"],
    "offline_store": STORE_PATHS["offline"],
    "batch_engine": "spec.batchEngine",
}


def image_cautions(finished: Finished) -> Iterator[Problem]:
    yield from _too_old(finished)
    yield from _without_driver(finished)


def _too_old(finished: Finished) -> Iterator[Problem]:
    versions = {name: found for name, it in finished.containers.items() if (found := version_of(it["image"]))}
    for need in feast_versions.NEEDS:
        older = (name for name, version in versions.items() if version < need.since)
        if name := next((it for it in older if any(_shows(sign, it, finished) for sign in need.signs)), None):
            path, _colon, detail = need.setting.partition(": ")
            yield Problem(
                dotted(path),
                f"{f'{detail}: ' * bool(detail)}needs Feast {spelt(need.since)}, and the container {name} has "
                f"{spelt(versions[name])}, which {need.otherwise}; use a newer image, or remove this",
            )
    image = dig(finished.containers, "feast-init", "image") or ""
    if finished.store.source.git and is_published(image) and version_of(image) == feast_versions.WITHOUT_GIT:
        text = f"needs git, which the image {image} of the container feast-init lacks; use another version"
        yield Problem(dotted("spec.feastProjectDir.git"), text)
    oldest: Version = min(versions.values(), default=feast_versions.OLDEST_TESTED)
    if oldest < feast_versions.OLDEST_TESTED:
        tested = spelt(feast_versions.OLDEST_TESTED)
        yield Problem(
            (), f"an image has Feast {spelt(oldest)}, and the oldest that is tested is {tested}; use a newer one"
        )


def _shows(sign: str, name: str, finished: Finished) -> bool:
    """Say whether a container meets a setting."""
    container = finished.containers[name]
    if sign == "confined ui":
        return name == "ui" and _is_confined(container, finished.store.spec.services.security_context or {})
    if sign in (*container.get("command", ()), *(variable["name"] for variable in container.get("env", ()))):
        return True
    path, _equals, expected = sign.partition("=")
    root = {"spec": finished.store.spec.dump()} if path.startswith("spec.") else finished.config
    value = dig(root, *path.split("."))
    return name in finished.readers and value is not None and (not expected or str(value) == expected)


def _is_confined(container: Object, of_pod: Object) -> bool:
    context = of_pod | container.get("securityContext", {})
    is_stranger = context.get("runAsUser", IMAGE_USER) not in (0, IMAGE_USER) and context.get("runAsGroup", 0) != 0
    return is_stranger or bool(context.get("readOnlyRootFilesystem"))


def _without_driver(finished: Finished) -> Iterator[Problem]:
    if not (plain := [name for name, it in finished.readers.items() if is_published(it["image"])]):
        return

    def lacking(path: str, what: str, result: str, extra: str) -> Problem:
        return Problem(
            dotted(path),
            f"Feast's published image (in {', '.join(plain)}) has no {what}, so {result}; "
            f"build one that adds feast[{extra}], and set extensions.image",
        )

    for block, drivers in feast_versions.MISSING_DRIVERS.items():
        if (type_ := str(dig(finished.config, block, "type"))) in drivers:
            yield lacking(_PATHS[block], f"driver for {type_}", "Feast fails when it loads that", drivers[type_])
    for block, result in feast_versions.MISSING_INTEGRATIONS.items():
        if dig(finished.config, block, "enabled"):
            yield lacking(f"spec.{block}", f"library for {block}", result, block)
