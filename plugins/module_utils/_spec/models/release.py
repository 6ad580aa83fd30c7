"""`spec.extensions.release`."""

from __future__ import annotations

from typing import Annotated

from ..._data import Object
from .base import Flag, Int64, Model, Resources, Text, Texts, one_of, optional, required, typed


class Check(Model):
    features: Texts = optional("The features to ask for, each as `view:feature`.", [])
    feature_service: Text = optional("A feature service to ask for, in place of `features`.", "")
    entities: Annotated[Object, typed("{}any")] = required("A list of values for each join key and request field.")
    allow_null: Flag = optional("Ask only for an answer, and let its values be null.", False)

    rules = (one_of("features", "featureService"),)


class Release(Model):
    materialize_from: Text = optional("Fill new and changed views from this date or time on, before the checks.", "")
    checks: list[Check] = optional("Requests that must give values before any pod is replaced.", [])
    allow_deletion: Texts = optional("The names of the views and permissions that a release may delete.", [])
    poll_interval: Text = optional("How often the operator looks at a branch; `5m` by default.", "")
    resources: Resources | None = optional("Requests and limits of a release's Jobs; the online server's by default.")
    deadline: Int64 | None = optional("Seconds after which a release's Job is stopped; 3600 by default.", ge=1)
