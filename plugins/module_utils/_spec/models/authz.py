"""`spec.authz`: how the servers know who is calling."""

from __future__ import annotations

import re

from .base import Flag, Int32, Model, Reference, Rule, Text, Texts, one_of, optional, required


class KubernetesAuthz(Model):
    roles: Texts = optional("Roles that Feast's permissions name. Missing ones are created, with no rules.", [])


class CaConfigMap(Model):
    name: Text = required("The ConfigMap.")
    key: Text = optional("The key that holds the certificate; `ca-bundle.crt` by default.", "")


class Oidc(Model):
    issuer_url: Text = optional("The provider's address. It wins over `auth_discovery_url` in the Secret.", "")
    secret_ref: Reference | None = optional(
        "A Secret with any of `auth_discovery_url`, `client_id`, `client_secret`, `username`, `password`, "
        "`audience` and `issuer`."
    )
    secret_key_name: Text = optional("One key that holds those settings as a YAML mapping, in place of a key each.", "")
    token_env_var: Text | None = optional("The environment variable in which clients find their token.")
    verify_ssl: Flag | None = optional("Check the provider's certificate.", alias="verifySSL")
    ca_cert_config_map: CaConfigMap | None = optional("The provider's CA certificate.")
    jwks_cache_lifespan_seconds: Int32 | None = optional("How long the provider's keys are cached.", ge=1)
    jwks_request_timeout_seconds: Int32 | None = optional("How long to wait for the provider's keys.", ge=1)

    rules = (
        Rule(
            lambda oidc: not isinstance(url := oidc.get("issuerUrl"), str) or bool(re.fullmatch(r"https://\S+", url)),
            "must start with https:// and hold no space; write one such as https://id.example.com/realms/ml",
            "issuerUrl",
            # The class is that of Python's \S, which also leaves out a pasted no-break space.
            cel=r"!has(self.issuerUrl) || self.issuerUrl.matches(r'^https://[^\t-\r\x1c-\x1f\x85\pZ]+$')",
        ),
    )


class Authz(Model):
    kubernetes: KubernetesAuthz | None = optional("Callers show a Kubernetes token. This is the default.")
    oidc: Oidc | None = optional("Callers show a token from an OpenID Connect provider.")
    no_auth: Flag | None = optional(
        "Anyone who reaches a server may use it. Deploying then needs no cluster-wide right."
    )

    rules = (one_of("kubernetes", "oidc", "noAuth"),)
