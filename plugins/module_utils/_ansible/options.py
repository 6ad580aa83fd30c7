"""The options that the modules share, and their meaning once empty answers and environment variables are settled."""

from __future__ import annotations

import os
from collections.abc import Mapping
from typing import Any

from ansible.module_utils.parsing.convert_bool import boolean

from .._data import Object
from .._errors import InputError


def alike(*names: str, **settings: Any) -> Object:
    """Return the specification of options that are alike."""
    return dict.fromkeys(names, settings)


CONNECTION: Object = {
    **alike("context", "host", "username", "proxy", "no_proxy", "impersonate_user", type="str"),
    **alike("api_key", "password", type="str", no_log=True),
    "kubeconfig": {"type": "raw", "no_log": False},
    "validate_certs": {"type": "bool", "aliases": ["verify_ssl"]},
    "ca_cert": {"type": "path", "aliases": ["ssl_ca_cert"]},
    "client_cert": {"type": "path", "aliases": ["cert_file"]},
    "client_key": {"type": "path", "aliases": ["key_file"], "no_log": False},
    "proxy_headers": {
        "type": "dict",
        "options": alike("proxy_basic_auth", "basic_auth", type="str", no_log=True) | alike("user_agent", type="str"),
    },
    "persist_config": {"type": "bool"},
    "impersonate_groups": {"type": "list", "elements": "str"},
    "request_timeout": {"type": "float", "default": 30},
}

MANIFEST_OPTIONS = ("src", "definition", "spec", "overrides")
"""The options that the controller reads, and turns into documents."""

_FACT_VARIABLES = {
    "feature_server_image": "RELATED_IMAGE_FEATURE_SERVER",
    "cron_job_image": "RELATED_IMAGE_CRON_JOB",
    "oidc_issuer_url": "OIDC_ISSUER_URL",
    "discovery_namespace": "FEAST_DISCOVERY_NAMESPACE",
}

INPUT = alike(*MANIFEST_OPTIONS, type="raw") | alike("name", "namespace", "repository", *_FACT_VARIABLES, type="str")


def answered(arguments: Mapping[str, Any]) -> Object:
    """Return the options that are set. A question that a survey's user skipped arrives as empty text."""
    return {name: value for name, value in arguments.items() if value is not None and value != ""}


def connection_options(params: Mapping[str, Any]) -> Object:
    """Return the connection's options, with the environment's values for those that are not set.

    Each falls back to K8S_AUTH_<NAME>, then to K8S_AUTH_<ALIAS>, which is the form that AWX sends.
    """
    found = {name: params.get(name) for name in CONNECTION}
    for name, spec in CONNECTION.items():
        variables = [f"K8S_AUTH_{spelling.upper()}" for spelling in (name, *spec.get("aliases", ()))]
        variable = next((variable for variable in variables if os.environ.get(variable)), None)
        if found[name] in (None, "") and variable and spec["type"] not in ("dict", "float"):
            found[name] = _from_environment(variable, spec["type"])
    headers = {
        key: os.environ.get(f"K8S_AUTH_PROXY_HEADERS_{key.upper()}") for key in CONNECTION["proxy_headers"]["options"]
    }
    found["proxy_headers"] = answered(headers) | answered(found["proxy_headers"] or {})
    if found["request_timeout"] is not None and found["request_timeout"] <= 0:
        raise InputError("request_timeout: must be above 0; give the seconds that one request may take")
    _refuse_two_servers(answered(params), found)
    return found


def _refuse_two_servers(given: Object, found: Object) -> None:
    """Fail if `host` would send the run to another server than that of a context or a kubeconfig which it names."""
    named = next(filter(given.get, ("context", "kubeconfig")), None)
    if named and found["host"] and "host" not in given:
        raise InputError(
            f"{named}: the variable K8S_AUTH_HOST names a server too, which may be another cluster's; "
            f"unset that and its credential, or remove {named}"
        )
    if named == "context" and found["host"] and any(map(found.get, ("api_key", "password", "client_cert"))):
        raise InputError("context: has no effect if host and a credential are set; remove either those or context")


def fact_options(params: Mapping[str, Any]) -> dict[str, str]:
    """Return the settings that the Go operator takes from its environment. An option wins over its variable."""
    found = {name: params.get(name) or os.environ.get(variable) for name, variable in _FACT_VARIABLES.items()}
    return {"discovery_namespace": "feast-operator-system", **answered(found)}


def needs_repository(params: Mapping[str, Any]) -> bool:
    """Say whether this call reads the folder of the option `repository`. Later stages have it from the plan."""
    return bool(params.get("repository") and not params.get("plan") and params.get("state") != "absent")


def _from_environment(variable: str, type_: str) -> Any:
    value = os.environ[variable]
    if type_ == "bool":
        try:
            return boolean(value)
        except TypeError:
            raise InputError(f"{variable}: is neither true nor false; correct it") from None
    return value.split(",") if type_ == "list" else value
