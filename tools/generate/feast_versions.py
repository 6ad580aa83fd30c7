"""Writes the manual's page on Feast's versions, from the table that the warnings come from."""

from __future__ import annotations

from ansible_collections.feastops.k8s.plugins.module_utils._spec import feast_versions as known
from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import FEAST_VERSION

TARGET = "docs/feast-versions.md"

_PAGE = """\
# Feast's versions and images

<!-- `make generate` writes this page from plugins/module_utils/_spec/feast_versions.py. -->

The default image has Feast {default}. The oldest version that is tested is {oldest}.

A run reads the version from the tag of any image named `feature-server`, such as `example.com/feature-server:0.62.1`.
`status.feastVersion` is that of the online server, or else of the first server. Where the tag tells nothing, as with
a digest alone or an image of another name, status says {default} and no version is checked. So pin an image with its
tag and its digest: `feature-server:{default}@sha256:...`.

## What needs a newer Feast

Each of these gets a warning where an image is too old for it.

| Setting | Needs | An older Feast |
|---|---|---|
{needs}

The published image of {without_git} has no git, so it cannot fetch `feastProjectDir.git`.

## What the published image lacks

It has the drivers for AWS, Google Cloud, Snowflake, Redis, MySQL, PostgreSQL, DuckDB and Milvus. For what is listed
here, build an image from it that installs the extra, and set `extensions.image`. A store that uses one of these with
`feastdev/feature-server` gets a warning. If you install Feast 0.66 anew, add `fastapi<0.142`, or its REST registry may not start.

| Setting | Extra | Without it |
|---|---|---|
{missing}

## Changing the version

| Across | Take care of |
|---|---|
| 0.61 | The image goes from Python 3.11 to 3.12, and a function that one has stored does not load in the other. Apply again. Views whose join keys have names outside ASCII must be materialized again |
| 0.65 | A SQL registry in MySQL wants `LONGBLOB` columns, which takes an `ALTER TABLE` by hand |
| 0.66 | Functions are stored in another form. Apply again |
"""  # noqa: E501 - A row of a table cannot be wrapped.


def render() -> str:
    needs = []
    for need in known.NEEDS:
        path, _colon, detail = need.setting.partition(": ")
        setting = f"`{path.removeprefix('spec.')}`" + (f": {detail}" if detail else "")
        needs.append(f"| {setting} | {known.spelt(need.since)} | {need.otherwise} |")
    missing = [
        f"| {block.replace('_', ' ')} `{type_}` | `feast[{extra}]` | Feast fails when it loads that |"
        for block, drivers in known.MISSING_DRIVERS.items()
        for type_, extra in sorted(drivers.items())
    ]
    missing += (f"| `{name}` | `feast[{name}]` | {result} |" for name, result in known.MISSING_INTEGRATIONS.items())
    return _PAGE.format(
        default=FEAST_VERSION,
        oldest=known.spelt(known.OLDEST_TESTED),
        without_git=known.spelt(known.WITHOUT_GIT),
        needs="\n".join(needs),
        missing="\n".join(missing),
    )
