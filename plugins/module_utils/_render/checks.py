"""Judges a rendered store by what its spec alone cannot tell: its finished configuration, containers and images."""

from __future__ import annotations

import base64
import re
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

from .._data import Object, dig, leaves
from .._errors import FeastOpsError, Path, Problem, SpecError, capped, dotted
from .._input.settings_text import Verbatim, is_credential
from .._spec import feast_versions, launcher
from .._spec.checks import job_problems
from .._spec.credentials import holds_credentials
from .._spec.defaults import FEAST_VERSION, Facts
from .._spec.embedded import likely_key
from .._spec.feast_versions import KEYS, TOP_LEVEL, Keys, has_heading, heading_problem, is_published, spelt, version_of
from .._spec.python import unpinned
from .._spec.references import Lookup
from .._spec.release import release_problems
from .._spec.sharing import located, places
from .._spec.store import SERVER_PATHS, STORE_PATHS, Place, Store
from .objects import IMAGE_USER, account_name, all_containers, pod_templates
from .rbac import ray_cluster
from .server_config import CONFIG_KEY

_PATCH = dotted("spec.extensions.featureStoreYaml")
_REGISTRIES = ("file", "sql", "snowflake.registry", "remote")
_FILES = ("/", "s3://", "gs://")
_PATHS = {
    "online_store": STORE_PATHS["online"],
    "offline_store": STORE_PATHS["offline"],
    "batch_engine": "spec.batchEngine",
}


@dataclass(frozen=True, repr=False)
class Finished:
    store: Store
    config: Object
    """The servers' `feature_store.yaml`. It holds secret values."""
    objects: list[Object]
    facts: Facts

    @cached_property
    def containers(self) -> dict[str, Object]:
        """The containers of the Deployments that we start Feast in, by name."""
        names = {*self.store.servers, "lineage", "feast-init", "feast-apply"}
        pods = (item["spec"]["template"]["spec"] for item in self.objects if item["kind"] == "Deployment")
        return {it["name"]: it for pod in pods for it in all_containers(pod) if it["name"] in names}

    @cached_property
    def readers(self) -> dict[str, Object]:
        """The containers that load the servers' configuration."""
        return {name: it for name, it in self.containers.items() if name not in ("feast-init", "lineage")}

    @cached_property
    def versions(self) -> dict[str, feast_versions.Version]:
        """The version of Feast in those containers for which it is known."""
        return {name: found for name, it in self.containers.items() if (found := self.facts.version_in(it["image"]))}

    @property
    def patch(self) -> Object:
        return self.store.extensions.feature_store_yaml


def check_finished(finished: Finished, lookup: Lookup) -> list[Problem]:
    """Return the warnings. Raise SpecError if the spec contradicts its Secrets or itself."""
    store, problems = located(finished.store, finished.config), [*_patch_problems(finished), *_freshness(finished)]
    if store.places != places(finished.store):  # A Secret has made a file of what the spec calls a database.
        problems += (*job_problems(store), *release_problems(store))
    if problems:
        raise SpecError(problems)
    text = "is a file in the pod, so each replica has data of its own; name a server, or run one replica"
    local = [role for role in ("online", "registry") if store.places[role] is not Place.OUTSIDE]
    warnings = [Problem(dotted(STORE_PATHS[role]), text) for role in local if store.scaled]
    # Another Feast may take these, and the Go operator too deploys a Secret with a wrong key.
    warnings += (*_hyphen(finished), *_misfits(finished), *_unknown_settings(finished))
    warnings += (*_variable_cautions(finished, lookup), *_too_old(finished), *_without_driver(finished))
    warnings += (*_scaled_offline_server(finished), *_engine_cautions(finished), *unpinned(store))
    return capped(warnings, "warnings")


def _patch_problems(finished: Finished) -> Iterator[Problem]:
    """Yield the faults of `featureStoreYaml` with which no pod can start."""
    patch, registry = finished.patch, finished.config.get("registry")
    for block in (*KEYS, "registry", "auth"):
        if dig(patch, block, block) and has_heading(patch[block], block):
            yield Problem((*_PATCH, block), heading_problem(block))
    type_, is_file = dig(patch, "registry", "registry_type"), str(dig(registry, "path")).startswith(_FILES)
    if type_ in ("sql", "remote") and "path" not in patch["registry"] and is_file:
        text = f"is required, as a {type_} registry cannot use the file's; add it"
        yield Problem((*_PATCH, "registry", "path"), text)


def _freshness(finished: Finished) -> Iterator[Problem]:
    store, alerts = finished.store, finished.store.extensions.alerts
    if not (alerts and alerts.age_setting and "online" in finished.containers):
        return
    workers = store.servers["online"].worker_configs
    limit = workers.max_requests if workers else None
    replaces_workers = not launcher.is_on(store) if limit is None else limit > 0
    if replaces_workers and finished.versions.get("online", ()) < (0, 69):
        yield Problem(
            dotted(f"spec.extensions.alerts.{alerts.age_setting}"),
            "needs Feast's gauge of freshness, which before 0.69 never comes down once a worker has been replaced; "
            "set workerConfigs.maxRequests: 0 in services.onlineStore.server, or remove this",
        )


def sure_refusals(finished: Finished) -> Iterator[Problem]:
    """Yield what the Feast in the images is known to refuse: a name that SQLite cannot have, or a key of the patch."""
    if finished.store.spec.services.disable_init_containers:
        return
    if _uses_sqlite(finished):
        yield from _hyphen(finished)
    images = (it["image"] for it in finished.readers.values())
    if any(is_published(it) and spelt(version_of(it) or ()) == FEAST_VERSION for it in images):
        yield from (it for it in _misfits(finished) if it.path[: len(_PATCH)] == _PATCH)


def _unknown_settings(finished: Finished) -> Iterator[Problem]:
    for key in finished.patch:
        if key not in TOP_LEVEL and key in finished.config:
            likely = likely_key(key, TOP_LEVEL)
            remedy = f"did you mean {likely}?" if likely else "remove it, unless your Feast knows it"
            yield Problem((*_PATCH, key), f"is no setting of Feast's, which ignores it; {remedy}")


def _uses_sqlite(finished: Finished) -> bool:
    return dig(finished.config, "online_store", "type") in (None, "sqlite")


def _hyphen(finished: Finished) -> Iterator[Problem]:
    """Report a hyphen in the project's name.

    Feast means to refuse it with SQLite alone, but checks the name before it has read the store's type.
    """
    if "-" not in (project := str(finished.config.get("project"))):
        return
    fault = "Feast 0.58 to 0.69 refuses whatever the online store, so the containers may not start"
    if _uses_sqlite(finished):
        fault = "Feast refuses with SQLite, so no container can start"
    path = (*_PATCH, "project") if "project" in finished.patch else dotted("spec.feastProject")
    yield Problem(path, f"has a hyphen, which {fault}; write {project.replace('-', '_')}")


def _misfits(finished: Finished) -> Iterator[Problem]:
    type_ = str(dig(finished.config, "registry", "registry_type") or "file")
    if type_ not in _REGISTRIES and not type_.endswith("Registry"):
        text = f"is a type that Feast does not know; write one of {', '.join(_REGISTRIES)}"
        yield Problem((*_PATCH, "registry", "registry_type"), text)
    if type_ == "sql" and not dig(finished.config, "registry", "path"):
        text = "lacks path, so Feast refuses to start with sql; add a line such as `path: postgresql+psycopg://...`"
        yield Problem(dotted(finished.store.database_path("registry")), text)
    sources = {f"{role}_store": finished.store.database_path(role) for role in ("online", "offline")}
    for block, source in (sources | {"batch_engine": "spec.batchEngine.configMapRef"}).items():
        settings, patch = finished.config.get(block), finished.patch.get(block)
        if isinstance(settings, dict):
            yield from _of_block(block, settings, patch if isinstance(patch, dict) else {}, dotted(source))


def _of_block(block: str, settings: Object, patch: Object, source: Path) -> Iterator[Problem]:
    type_ = settings.get("type")
    typed_at = (*_PATCH, block) if "type" in patch else source
    if not (keys := Keys.of(block, type_)):
        if type_ and not str(type_).endswith(("Store", "Engine")):
            yield Problem(typed_at, f"has a type that Feast does not know; write one of {', '.join(KEYS[block])}")
        return
    for key in (key for key in settings if not keys.takes(key)):
        likely = likely_key(key, keys.known)
        remedy = f"did you mean {likely}?" if likely else f"it takes {', '.join(keys.known) or 'none'}"
        if key in patch:
            yield Problem((*_PATCH, block, key), f"is no setting of {type_}, so Feast refuses to start; {remedy}")
        else:
            # YAML may have cut any other key out of a password.
            which = f"the key {key}" if likely and not is_credential(likely) else "a key"
            yield Problem(source, f"has {which} that {type_} does not have, so Feast refuses to start; {remedy}")
    if missing := [key for key in keys.required if key not in settings]:
        yield Problem(typed_at, f"lacks {' and '.join(missing)}, so Feast refuses to start with {type_}; add that")


def _scaled_offline_server(finished: Finished) -> Iterator[Problem]:
    if finished.store.scaled and (0,) < finished.versions.get("offline", ()) < (0, 67):
        yield Problem(
            dotted(SERVER_PATHS["offline"]),
            "before Feast 0.67, a read is three calls that must reach one pod, so reads fail behind a mesh or a "
            "gateway that balances calls; use a newer image, or session affinity",
        )


def _too_old(finished: Finished) -> Iterator[Problem]:
    versions = finished.versions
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
    tested = feast_versions.OLDEST_TESTED
    if (oldest := min(versions.values(), default=tested)) < tested:
        text = f"an image has Feast {spelt(oldest)}, and the oldest that is tested is {spelt(tested)}; use a newer one"
        yield Problem((), text)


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
    plain = [name for name, it in finished.readers.items() if is_published(it["image"])]
    if not plain or finished.store.python.requirements:
        return

    def lacking(path: str, what: str, result: str, extra: str) -> Problem:
        return Problem(
            dotted(path),
            f"Feast's published image (in {', '.join(plain)}) has no {what}, so {result}; "
            f"add feast[{extra}] to extensions.python.requirements, or build an image that has it",
        )

    for block, drivers in feast_versions.MISSING_DRIVERS.items():
        if (type_ := str(dig(finished.config, block, "type"))) in drivers:
            yield lacking(_PATHS[block], f"driver for {type_}", "Feast fails when it loads that", drivers[type_])
    for block, result in feast_versions.MISSING_INTEGRATIONS.items():
        if dig(finished.config, block, "enabled"):
            yield lacking(f"spec.{block}", f"library for {block}", result, block)


def _engine_cautions(finished: Finished) -> Iterator[Problem]:
    store, engine = finished.store, dig(finished.config, "batch_engine", "type")
    path = (*_PATCH, "batch_engine") if "batch_engine" in finished.patch else dotted("spec.batchEngine")
    if ray := ray_cluster(finished.config):
        account = f"the account {account_name(store)}"
        rights = f"{account} gets a Role that lets it read every Secret of this namespace"
        if ray.namespace != store.id.namespace:
            rights = (
                f"in the namespace {ray.namespace} (kuberay_conf.namespace) you must grant {account} get on "
                "rayclusters.ray.io, and get and list on secrets, which lets it read every Secret there"
            )
        yield Problem(
            path,
            f"Feast finds its Ray cluster through KubeRay, so {rights}; to need no rights, replace use_kuberay and "
            f"kuberay_conf with ray_address: ray://{ray.name or '<cluster>'}-head-svc.{ray.namespace}.svc:10001",
        )
    if engine in ("k8s", "spark_application") and holds_credentials(finished.config):
        yield Problem(
            path,
            f"the engine {engine} would copy the configuration's credentials into a ConfigMap, also those behind "
            "${VARIABLES}, so materializing is refused; use spark.engine or ray.engine, or let the drivers find their "
            "credentials in the environment, as with PGPASSWORD or a cloud identity",
        )


_BRACED = re.compile(r"\$\{([A-Za-z_]\w{0,100})(?P<default>[-=:][^}]{0,500})?\}", re.ASCII)
_BARE = re.compile(r"(?:^|//|@)\$([A-Z_][A-Z0-9_]{1,100})(?=$|[:@/])")
_SET_BY_OTHERS = re.compile(r"HOME|HOSTNAME|PATH|KUBERNETES_.*|.*_SERVICE_(HOST|PORT)|AWS_(REGION|ROLE_ARN|WEB_.*)")
_ENV_SOURCES = {"secretRef": "Secret", "configMapRef": "ConfigMap"}


def _variable_cautions(finished: Finished, lookup: Lookup) -> Iterator[Problem]:
    needed: set[str] = set()
    texts = ((path, it) for path, it in leaves(finished.config) if isinstance(it, str) and "$" in it)
    for path, text in (it for it in texts if not isinstance(it[1], Verbatim)):
        is_password = is_credential(str(path[-1]))
        needed.update(() if is_password else _BARE.findall(text))
        # In the middle of a password, such text is more likely a part of it, and must not be shown.
        for found in (it for it in _BRACED.finditer(text) if not is_password or it[0] == text):
            if found["default"]:
                given = f"the settings of {path[0]} give {_named([found[1]])} a default"
                remedy = "write the variable alone between ${ and }, and set it in env"
                yield Problem((), f"{given}, a form that Feast keeps as text; {remedy}")
            else:
                needed.add(found[1])
    needed = {name for name in needed if not _SET_BY_OTHERS.fullmatch(name)}
    for role in finished.store.servers if needed else ():
        container = finished.containers.get(role)
        if container and (missing := _unset({*needed}, container, lookup)):
            yield Problem(
                dotted(f"{SERVER_PATHS[role]}.env"),
                f"the container {role} lacks {_named(sorted(missing))}, which feature_store.yaml uses, so it may not "
                "start; set that in env or envFrom, unless the image does",
            )


def _unset(names: set[str], container: Object, lookup: Lookup) -> set[str]:
    """Return those of the variables that the container lacks. A source that cannot be read yet may hold any."""
    names -= {variable["name"] for variable in container.get("env", ())}
    for source in container.get("envFrom", ()):
        for field in _ENV_SOURCES.keys() & source.keys() if names else ():
            try:
                found = lookup(_ENV_SOURCES[field], source[field].get("name", ""))
            except FeastOpsError:
                return set()
            if found is None:
                return set()
            names -= {source.get("prefix", "") + key for key in found.get("data") or ()}
    return names


def _named(variables: list[str]) -> str:
    """Return the variables' names for a message. One in lower case may be a part of a password, and is not shown."""
    return " and ".join(dict.fromkeys(name if name.isupper() else "a variable in lower case" for name in variables))


MAX_BYTES = 128 * 1024 - 1
"""Of one argument, or of one variable with its name and `=`. Linux's MAX_ARG_STRLEN counts a closing null too."""

_TOO_LARGE = "and Linux starts no process with one of 128 KiB or more"
_USE_A_FILE = "put the content in a Secret or ConfigMap, mount that through services.volumes, and give the file's path"


def check_exec_limit(objects: list[Object]) -> None:
    """Raise SpecError if a container of a store's rendered objects has a variable or an argument that is too large."""
    configs = {item["metadata"]["name"]: dig(item, "data", CONFIG_KEY) for item in objects if item["kind"] == "Secret"}
    problems = [
        Problem(("spec",), text)
        for item in objects
        for template in pod_templates([item])
        for container in all_containers(template["spec"])
        for text in _faults(container, f"{item['kind']} {item['metadata']['name']}", configs)
    ]
    if problems:
        raise SpecError(problems)


def _faults(container: Object, workload: str, configs: dict[str, str]) -> Iterator[str]:
    for variable in container.get("env", ()):
        name = variable["name"]
        if stored := configs.get(dig(variable, "valueFrom", "secretKeyRef", "name")):
            value = base64.b64decode(stored).decode()
            if (size := _size(f"{name}={value}")) > MAX_BYTES:
                yield (
                    f"the feature_store.yaml of {workload} becomes a variable of {size:,} bytes, {_TOO_LARGE}; "
                    f"shorten its largest block, {_largest_block(value)}: {_USE_A_FILE}"
                )
        elif (size := _size(f"{name}={variable.get('value', '')}")) > MAX_BYTES:
            yield f"the variable {name} of {workload} takes {size:,} bytes, {_TOO_LARGE}; {_USE_A_FILE}"
    for argument in (*container.get("command", ()), *container.get("args", ())):
        if (size := _size(argument)) > MAX_BYTES:
            place = f"the container {container['name']} of {workload}"
            yield f"{place} has an argument of {size:,} bytes, {_TOO_LARGE}; {_USE_A_FILE}"


def _size(text: str) -> int:
    """Return the bytes that a process gets. The kubelet turns `$$` into `$`."""
    return len(text.encode()) - text.count("$$")


def _largest_block(encoded_config: str) -> str:
    """Return the top-level key with the most text under it. Those keys are Feast's own, and never from a Secret."""
    blocks: list[str] = re.split(r"\n(?=\w)", base64.b64decode(encoded_config).decode())
    return max(blocks, key=len).partition(":")[0]
