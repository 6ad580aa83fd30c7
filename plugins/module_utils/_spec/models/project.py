"""`spec.feastProjectDir`: where the feature repository comes from."""

from __future__ import annotations

import posixpath
from typing import Literal

from ..._data import Object
from .base import Env, EnvFrom, Flag, Model, Rule, Text, TextMap, cel_starts, one_of, optional, required, starts


class Git(Model):
    url: Text = required("What to clone. `${VAR}` is taken from the environment, here and in `ref` and `configs`.")
    ref: Text = optional("A branch, tag or commit; the default branch if unset.", "")
    configs: TextMap = optional("Settings for git, as with `git -c`.", {})
    feature_repo_path: Text = optional("The feature repository's folder in the clone; `feature_repo` by default.", "")
    env: Env | None = optional("Environment variables for git.")
    env_from: EnvFrom | None = optional("Secrets and ConfigMaps for git's environment, such as a token.")

    rules = (
        Rule(
            lambda git: not starts(git.get("featureRepoPath"), "/"),
            "must be relative to the clone; remove the leading /",
            "featureRepoPath",
            cel=f"!{cel_starts('featureRepoPath', '/')}",
        ),
    )


class Scaffold(Model):
    minimal: Flag = optional("Create a project with no example definitions.", False)
    template: Literal[
        "local", "gcp", "aws", "snowflake", "spark", "postgres", "hbase", "cassandra", "hazelcast", "couchbase",
        "clickhouse", "milvus", "ray", "ray_rag", "pytorch_nlp",
    ] | None = optional("The template of `feast init`.")  # fmt: skip


def _tidy_path(packaged: Object) -> str:
    """Return the path in the one form that is admitted, or an example if nothing is left of it."""
    tidy = posixpath.normpath("/" + str(packaged.get("featureRepoPath")).lstrip("/"))
    return "/opt/feature_repo" if tidy == "/" else tidy


class Packaged(Model):
    feature_repo_path: Text = required("The feature repository's absolute path in the image.")
    image: Text = optional("The image that holds it. It becomes the default of every Feast container.", "")

    rules = (
        Rule(
            lambda packaged: (
                not isinstance(path := packaged.get("featureRepoPath"), str) or path == _tidy_path(packaged)
            ),
            lambda packaged: (
                f"must be an absolute path below /, with no trailing slash, //, . or ..; write {_tidy_path(packaged)}"
            ),
            "featureRepoPath",
            cel="self.featureRepoPath.startsWith('/') && !self.featureRepoPath.matches('/[.]{0,2}(/|$)')",
            summary="must be an absolute path below /, with no trailing slash, //, . or ..",
        ),
    )


class ProjectDir(Model):
    git: Git | None = optional("A git repository, fetched as each pod starts.")
    init: Scaffold | None = optional("Feast's demo scaffold. This is the default.")
    packaged: Packaged | None = optional("A folder in the image.")

    rules = (one_of("git", "init", "packaged"),)
