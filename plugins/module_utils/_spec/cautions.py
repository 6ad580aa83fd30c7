"""Warnings about what is legal and hurts, such as pods that are not hardened.

They are worked out from the spec as written, before its defaults.
"""

from __future__ import annotations

import itertools
import re
from collections.abc import Iterator

from .._data import Object, dig, filled, present, without
from .._errors import Findings, Problem, about, capped, dotted
from .._labels import is_reserved
from . import launcher
from .checks import exposure_path, metadata_of
from .defaults import NON_ROOT_IMAGES, Facts, default_image, init_image, runs_as_non_root
from .pod_patch import patched_outline
from .scalars import magnitude
from .sharing import has_shared_registry
from .store import LAUNCHER, SERVER_PATHS, Store

_BROKEN_TEMPLATES = {"clickhouse": "is not in Feast"} | dict.fromkeys(
    ("aws", "cassandra", "couchbase", "hazelcast", "postgres", "snowflake"),
    "asks questions, which nobody can answer in a pod",
)
# A program with no arguments, an option, or one of Feast's commands with no `feast` before it.
_LONE_WORD = re.compile(r"(\S*/)?(feast|bash|sh|python3?)|-\S+|(apply|plan|materialize(-incremental)?)( .*)?")
_FOR_KUBECTL = re.compile(r"KUBE.*|HOME|TZ|GO.*|.*_PROXY", re.IGNORECASE)
_AMPLE_FOR_KUBECTL = {"memory": 256 * 2**20, "cpu": 0.5}
_INJECTORS = {
    "sidecar.istio.io/inject": "true",
    "linkerd.io/inject": "enabled",
    "vault.hashicorp.com/agent-inject": "true",
    "dapr.io/enabled": "true",
}
_ENDING_SIDECARS = (
    "vault.hashicorp.com/agent-pre-populate-only",
    "sidecar.istio.io/nativeSidecar",
    "config.alpha.linkerd.io/proxy-enable-native-sidecar",
)


def cautions(store: Store, facts: Facts) -> list[Problem]:
    """Return the warnings about a valid store."""
    found = itertools.chain(
        _unchecked_tokens(store, facts),  # First, so that the cap never drops it.
        *(check(store) for check in (_baselines, _template, _cron_containers, _sidecars, _ipv6)),
        _init_containers(store, facts),
        _lineage(store),
        (Problem(dotted(path), f"has no effect, as {why}") for path, why in (*_idle_in_servers(store), *_idle(store))),
        _openshift_certificates(store) if facts.openshift else (),
        _hardening(store, facts),
        _extensions(store),
    )
    return capped(found, "warnings")


def _unchecked_tokens(store: Store, facts: Facts) -> Iterator[Problem]:
    """Give each reason for which a server with Kubernetes authorization runs without the token check."""
    if not launcher.needs_token_check(store):
        return
    versions = [facts.version_in(image) or () for image in _server_images(store, facts).values()]
    fault = launcher.danger(min(versions, default=()))
    if store.extensions.launcher is False:
        yield Problem(dotted("spec.extensions.launcher"), f"is false, and {fault}; remove it")
    if store.launcher_declined:
        yield Problem(("metadata", "annotations", LAUNCHER), f"turns the launcher off, and {fault}; remove it")
    for role, command in launcher.own_commands(store).items():
        if launcher.SCRIPT not in command:
            yield Problem(
                dotted("spec.extensions.podPatch"),
                f'replaces the command of the container "{role}", and {fault}; use extensions.servers.{role}.'
                f"extraArgs, or begin the command with: {' '.join(launcher.START)} {launcher.CHECK_TOKENS}",
            )


@about("spec.dataQualityMonitoring.autoBaseline")
def _baselines(store: Store) -> Findings:
    if store.release and (quality := store.spec.data_quality_monitoring) and quality.auto_baseline:
        yield "", "has no effect, as only `feast apply` computes baselines, and not a release; set it to false"


@about("spec.feastProjectDir.init")
def _template(store: Store) -> Findings:
    scaffold = store.source.init
    if store.has_demo and scaffold and not scaffold.minimal and (name := scaffold.template) in _BROKEN_TEMPLATES:
        remedy = "remove it, or make the repository on your own machine and deploy that, from git or as repository"
        yield "template", f"{name} {_BROKEN_TEMPLATES[name]}, so the container feast-init fails; {remedy}"


@about("spec.cronJob.containerConfigs")
def _cron_containers(store: Store) -> Findings:
    """Warn of settings that cannot do what their author meant.

    These containers only run `kubectl exec`. People fill the block in as if they ran Feast.
    """
    containers = store.spec.cron_job and store.spec.cron_job.container_configs
    if not containers or not containers.dump() or store.extensions.jobs:
        return
    if store.release and not containers.commands:
        yield "", "has no effect, as the CronJob of a store with releases runs as its servers do; use extensions.jobs"
        return
    own_pod = "use extensions.jobs, which runs Feast in a pod of its own"
    for index, command in enumerate(containers.commands):
        if _LONE_WORD.fullmatch(command.strip()):
            result = f"the container feast-{index} runs `{command.split()[0]}` with no effect"
            yield "commands", f'each item is a whole command line, so {result}; join the words, as in ["feast apply"]'
            break
    amounts = [it for part in (containers.resources or {}).values() if isinstance(part, dict) for it in part.items()]
    if any(magnitude(amount) > _AMPLE_FOR_KUBECTL.get(name, float("inf")) for name, amount in amounts):
        yield "resources", f"go to kubectl, and not to Feast, which runs in the serving pod; {own_pod}"
    for_feast = [it for it in containers.env or () if not _FOR_KUBECTL.fullmatch(it["name"])]
    for field in filled(env=for_feast, envFrom=containers.env_from):
        yield field, f"goes to kubectl, and not to Feast in the serving pod; set it on the servers, or {own_pod}"
    images = {store.extensions.image, *(server.image for server in store.servers.values())}
    if containers.image and ("feature-server" in containers.image or containers.image in images):
        cause = "is Feast's, which has no kubectl, so the container feast-0 cannot start"
        yield "image", f"{cause}; remove it, or {own_pod}"


@about("spec.extensions")
def _sidecars(store: Store) -> Findings:
    extensions, own = store.extensions, store.extensions.job_pods
    asked = extensions.labels | extensions.annotations | store.spec.services.pod_annotations
    asked |= own.labels | own.annotations if own else {}
    injecting = [key for key, value in _INJECTORS.items() if asked.get(key) == value]
    if extensions.jobs and injecting and not any(asked.get(key) == "true" for key in _ENDING_SIDECARS):
        yield (
            "jobs",
            f"their pods get a sidecar through {injecting[0]}, and unless that is a native one, each Job lasts until "
            "its deadline and holds up the next; turn it off for Jobs in extensions.jobPods",
        )


@about("spec.extensions.ipv6")
def _ipv6(store: Store) -> Findings:
    registry = store.registry_server
    fixed = {"the REST registry": registry and registry.rest_api, "the metrics' port": store.has_metrics}
    for what in (what for what, is_on in fixed.items() if is_on and store.extensions.ipv6):
        yield "", f"does not reach {what}, which Feast binds to IPv4 alone; turn that off if pods have no IPv4 address"


def _init_containers(store: Store, facts: Facts) -> Iterator[Problem]:
    if store.spec.services.disable_init_containers:
        yield Problem(
            dotted("spec.services.disableInitContainers"),
            "nothing writes the rendered feature_store.yaml to disk, so the stores and authz of this spec apply only "
            "if the image decodes $TMP_FEATURE_STORE_YAML_BASE64 or brings a file that matches",
        )
    elif others := [role for role, it in _server_images(store, facts).items() if it != init_image(store, facts)]:
        yield Problem(
            dotted(f"{SERVER_PATHS[others[0]]}.image"),
            "differs from the image of the init containers, so `feast apply` may lack the server's drivers or run "
            "another version of Feast; set services.initImage and the servers' images alike",
        )


@about("spec.openlineage.consumer.lineageServer")
def _lineage(store: Store) -> Findings:
    if not store.consumer or not store.lineage_server:
        return
    if not store.consumer.enabled:
        yield "", "does not start while consumer.enabled is false; set that to true, or remove this"
    serves_grpc = store.registry_server and store.registry_server.grpc is not False
    if not serves_grpc and not has_shared_registry(store):
        cause = "cannot reach a registry file in another pod, and sees no definitions or permissions"
        yield "", f"{cause}; add registry.local.server"


def _idle_in_servers(store: Store) -> Iterator[tuple[str, str]]:
    """Yield the paths of the servers' settings that have no effect, each with the reason."""
    for role, server in store.all_servers.items():
        path = SERVER_PATHS[role]
        if role != "online" and server.metrics:
            yield f"{path}.metrics", "only the online server has metrics; remove it"
        if role != "online" and server.worker_configs:
            yield f"{path}.workerConfigs", "only the online server has workers; remove it"
        if server.tls and server.tls.disable and server.tls.secret_ref:
            yield f"{path}.tls.secretRef", "tls.disable is true; remove one of them"
    mcp = store.registry_server and store.registry_server.mcp
    for key in without(mcp.dump(), "enabled") if mcp else ():
        yield f"{SERVER_PATHS['registry']}.mcp.{key}", "the registry's MCP server has no settings; remove it"
    disabled = store.spec.services.online_store.dump() if store.spec.services.online_store and not store.online else {}
    remedies = {
        "server": "remove it",
        "serving.metrics": "remove it",
        "persistence.file.pvc": "its claim is kept, and not mounted",
    }
    for path, remedy in remedies.items():
        if dig(disabled, *path.split(".")) is not None:
            yield f"spec.services.onlineStore.{path}", f"the online store is disabled; {remedy}"


def _idle(store: Store) -> Iterator[tuple[str, str]]:
    spec, services, scaffold = store.spec, store.spec.services, store.source.init
    if services.pod_disruption_budgets and not store.scaled:
        reason = "a budget on one pod would block every node drain; raise replicas, or remove it"
        yield "spec.services.podDisruptionBudgets", reason
    if services.disable_init_containers:
        if services.run_feast_apply_on_init:
            yield "spec.services.runFeastApplyOnInit", "init containers are off"
        if services.init_image and not store.lineage_server:
            yield "spec.services.initImage", "init containers are off"
        if store.source.git:
            yield "spec.feastProjectDir.git", "init containers are off, and they do the cloning"
    if scaffold and scaffold.minimal and scaffold.template:
        yield "spec.feastProjectDir.init.template", "minimal is a template of its own; remove one of them"
    if spec.batch_engine and not spec.batch_engine.config_map_ref:
        yield "spec.batchEngine", "it has no configMapRef; add one"
    if store.oidc and store.oidc.secret_key_name and not store.oidc.secret_ref:
        yield "spec.authz.oidc.secretKeyName", "secretRef is not set"


def _openshift_certificates(store: Store) -> Iterator[Problem]:
    routed = {"ui", *(name for name, exposure in store.extensions.exposures.items() if exposure.route)}
    for name in sorted(routed & {"ui", "online", "registry-rest"}):
        role = name.removesuffix("-rest")
        tls = store.servers[role].active_tls if role in store.servers else None
        if tls and tls.secret_ref and tls.secret_ref.name != store.id.child(f"{name}-tls"):
            yield Problem(
                dotted(f"{SERVER_PATHS[role]}.tls"),
                "its Route trusts only OpenShift's service CA, and answers 503 for any other certificate; remove this, "
                "or add your CA to the Route as spec.tls.destinationCACertificate, which is then kept",
            )
    server = store.registry_server
    if server and server.tls is None and server.rest_api and server.grpc is not False:
        yield Problem(
            dotted(f"{SERVER_PATHS['registry']}.restAPI"),
            f"OpenShift's certificate names only the gRPC Service, so clients of {store.id.child('registry-rest')} "
            "cannot verify it; set tls.secretRef to a certificate for both names, or set grpc: false",
        )


@about("spec")
def _extensions(store: Store) -> Findings:
    extensions = store.extensions
    for name, exposure in extensions.exposures.items():
        if exposure.is_public and "no_auth" in (store.auth_type, dig(extensions.feature_store_yaml, "auth", "type")):
            text = "opens the server to callers outside the cluster under noAuth; set authz"
            yield f"extensions.{exposure_path(name)}", text
    for path, key, _value in metadata_of(store):
        if is_reserved(key):
            yield f"extensions.{path}.{key}", "has no effect, as that key is one of ours; remove it"
    yield from _blind(store)
    if store.python.env_from and not store.python.requirements:
        yield "extensions.python.envFrom", "has no effect, as there are no requirements; add some, or remove it"
    if extensions.jobs and store.spec.cron_job:
        yield "cronJob", "has no effect, as extensions.jobs replaces it; remove it"


def _blind(store: Store) -> Findings:
    extensions, metrics_off = store.extensions, "as metrics are off; set onlineStore.server.metrics"
    if extensions.service_monitor and not store.has_metrics:
        yield "extensions.serviceMonitor", f"has no effect, {metrics_off}"
    if store.online and not store.has_metrics:
        for key in present(alerts=extensions.alerts, dashboard=extensions.dashboard):
            yield f"extensions.{key}", f"cannot see failing or slow requests, {metrics_off}"
    if extensions.probe and store.online and not store.probe_checks and not has_shared_registry(store):
        yield "extensions.probe", "asks for no feature, as only the servers' pod can read the registry; give it checks"


@about("spec.services.securityContext")
def _hardening(store: Store, facts: Facts) -> Findings:
    """Warn once if a pod is left unhardened because we do not know whom one of its images runs as."""
    init_names = [] if store.spec.services.disable_init_containers else ["feast-init"]
    init_names += ["feast-apply"] if store.applies_on_start else []
    servers = _pod(store, _server_images(store, facts), dict.fromkeys(init_names, init_image(store, facts)))
    pods = {"the servers' pod": patched_outline(servers, store.extensions.pod_patch)}
    if lineage := store.lineage_server:
        image = (lineage.server and lineage.server.image) or init_image(store, facts)
        pods["the lineage server's pod"] = _pod(store, {"lineage": image}, {})
    if unhardened := {name: images[0] for name, pod in pods.items() if (images := _images_of_unknown_user(pod))}:
        image, which = next(iter(unhardened.values()), ""), " or ".join(unhardened)
        cause = f"the image {image} is not the default one, so the restricted profile is not applied to {which}"
        yield "", f"{cause}; if every image runs as non-root, set runAsNonRoot: true, or else set runAsNonRoot: false"


def _server_images(store: Store, facts: Facts) -> dict[str, str]:
    return {role: server.image or default_image(store, facts) for role, server in store.servers.items()}


def _pod(store: Store, images: dict[str, str], init_images: dict[str, str]) -> Object:
    """Return as much of a pod as decides its hardening. The images are given by their containers' names."""
    return filled(
        containers=[{"name": name, "image": image} for name, image in images.items()],
        initContainers=[{"name": name, "image": image} for name, image in init_images.items()],
        securityContext=store.spec.services.security_context,
    )


def _images_of_unknown_user(pod: Object) -> list[str]:
    """Return the images that are not the default one, unless the pod says whether it runs as root."""
    containers = [*pod.get("containers", ()), *pod.get("initContainers", ())]
    if runs_as_non_root(pod.get("securityContext", {}), containers) is not None:
        return []
    return [image for it in containers if (image := it.get("image")) and image not in NON_ROOT_IMAGES]
