"""Specs that are valid, and with which a pod or a scheduled command can never start."""

from __future__ import annotations

import re
from collections.abc import Iterator

from .._errors import Problem, dotted
from .models.cron_job import CronContainers
from .quantity import magnitude
from .store import Store

_ASKING_TEMPLATES = ("aws", "cassandra", "couchbase", "hazelcast", "postgres", "snowflake")
_CRON = "spec.cronJob.containerConfigs"
# A program with no arguments, an option, or one of Feast's commands with no `feast` before it.
_LONE_WORD = re.compile(r"(\S*/)?(feast|bash|sh|python3?)|-\S+|(apply|plan|materialize(-incremental)?)( .*)?")
_FOR_KUBECTL = re.compile(r"KUBE.*|HOME|TZ|GO.*|.*_PROXY", re.IGNORECASE)
_AMPLE_FOR_KUBECTL = {"memory": 256 * 2**20, "cpu": 0.5}
_INJECTORS = {
    "sidecar.istio.io/inject": ("true",),
    "linkerd.io/inject": ("enabled",),
    "vault.hashicorp.com/agent-inject": ("true",),
    "dapr.io/enabled": ("true",),
}
_ENDING_SIDECARS = (
    "vault.hashicorp.com/agent-pre-populate-only",
    "sidecar.istio.io/nativeSidecar",
    "config.alpha.linkerd.io/proxy-enable-native-sidecar",
)


def starting_cautions(store: Store) -> Iterator[Problem]:
    yield from _template(store)
    cron = store.spec.cron_job
    if cron and cron.container_configs and not store.extensions.jobs:
        yield from _cron_containers(cron.container_configs, store)
    yield from _sidecars(store)
    yield from _ipv6(store)


def _template(store: Store) -> Iterator[Problem]:
    scaffold = store.source.init
    if not scaffold or scaffold.minimal or store.spec.services.disable_init_containers:
        return
    if scaffold.template in _ASKING_TEMPLATES or scaffold.template == "clickhouse":
        fault = (
            "is not in Feast"
            if scaffold.template == "clickhouse"
            else "asks questions, which nobody can answer in a pod"
        )
        yield Problem(
            dotted("spec.feastProjectDir.init.template"),
            f"{scaffold.template} {fault}, so the container feast-init fails; remove it, or make the repository on "
            "your own machine and deploy that, from git or as repository",
        )


def _cron_containers(containers: CronContainers, store: Store) -> Iterator[Problem]:
    """Warn of settings in `cronJob.containerConfigs` that cannot do what their author meant.

    These containers only run `kubectl exec`. People fill the block in as if they ran Feast.
    """
    own_pod = "use extensions.jobs, which runs Feast in a pod of its own"
    for index, command in enumerate(containers.commands):
        if _LONE_WORD.fullmatch(command.strip()):
            yield Problem(
                dotted(f"{_CRON}.commands"),
                f"each item is a whole command line, so the container feast-{index} runs `{command.split()[0]}` with "
                'no effect; join the words, as in ["feast apply"]',
            )
            break
    amounts = [it for part in (containers.resources or {}).values() if isinstance(part, dict) for it in part.items()]
    if any(magnitude(amount) > _AMPLE_FOR_KUBECTL.get(name, float("inf")) for name, amount in amounts):
        yield Problem(
            dotted(f"{_CRON}.resources"), f"go to kubectl, and not to Feast, which runs in the serving pod; {own_pod}"
        )
    for_feast = [it for it in containers.env or () if not _FOR_KUBECTL.fullmatch(it["name"])]
    for field in ("env",) * bool(for_feast) + ("envFrom",) * bool(containers.env_from):
        text = f"goes to kubectl, and not to Feast in the serving pod; set it on the servers, or {own_pod}"
        yield Problem(dotted(f"{_CRON}.{field}"), text)
    images = {store.extensions.image, *(server.image for server in store.servers.values())}
    if containers.image and ("feature-server" in containers.image or containers.image in images):
        text = f"is Feast's, which has no kubectl, so the container feast-0 cannot start; remove it, or {own_pod}"
        yield Problem(dotted(f"{_CRON}.image"), text)


def _sidecars(store: Store) -> Iterator[Problem]:
    extensions = store.extensions
    if not extensions.jobs:
        return
    own = extensions.job_pods
    asked = extensions.labels | extensions.annotations | store.spec.services.pod_annotations
    asked |= own.labels | own.annotations if own else {}
    injecting = [key for key, values in _INJECTORS.items() if asked.get(key) in values]
    if injecting and not any(asked.get(key) == "true" for key in _ENDING_SIDECARS):
        yield Problem(
            dotted("spec.extensions.jobs"),
            f"their pods get a sidecar through {injecting[0]}, and unless that is a native one, each Job lasts until "
            "its deadline and holds up the next; turn it off for Jobs in extensions.jobPods",
        )


def _ipv6(store: Store) -> Iterator[Problem]:
    registry = store.registry_server
    fixed = {"the REST registry": registry and registry.rest_api, "the metrics' port": store.has_metrics}
    for what in (what for what, is_on in fixed.items() if is_on and store.extensions.ipv6):
        text = f"does not reach {what}, which Feast binds to IPv4 alone; turn that off if pods have no IPv4 address"
        yield Problem(dotted("spec.extensions.ipv6"), text)
