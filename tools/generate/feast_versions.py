"""Writes the manual's page on Feast's versions, from the table that the warnings come from."""

from __future__ import annotations

from ansible_collections.feastops.k8s.plugins.module_utils._spec import feast_versions as known
from ansible_collections.feastops.k8s.plugins.module_utils._spec.defaults import FEAST_VERSION

TARGET = "docs/feast-versions.md"

_PAGE = """\
# Feast's versions and images

<!-- `make generate` writes this page from plugins/module_utils/_spec/feast_versions.py. -->

The default image has Feast {default}, and the oldest version that we test is {oldest}. This page lists the settings that need
a newer Feast, the drivers that the published image lacks, and what to take care of when you change the version.

A run reads the version from the tag of any image that is named `feature-server`, such as `example.com/feature-server:0.62.1`.
`status.feastVersion` gives the version of the online server, or else of the first server. An image with another name, or with
only a digest, tells us nothing. Status then says {default}, and no version is checked. So when you pin an image, give both its
tag and its digest: `feature-server:{default}@sha256:...`.

## What needs a newer Feast

The run warns if you use one of these settings with an image that is too old for it.

| Setting | Needs | An older Feast |
|---|---|---|
{needs}

The published image of {without_git} has no git, so it cannot fetch `feastProjectDir.git`.

## What the published image lacks

The published image has the drivers for AWS, Google Cloud, Snowflake, Redis, MySQL, PostgreSQL, DuckDB and Milvus. It lacks
those in this table, and the run warns if you use one of them with `feastdev/feature-server`. Build an image from the published
one that installs the extra, and name it in `extensions.image`. If you install Feast 0.66 from scratch, also install
`fastapi<0.142`, or its REST registry may not start.

| Setting | Extra | Without it |
|---|---|---|
{missing}

## Changing the version

[Upgrading](upgrading.md#feast) has the steps. If your change passes one of these versions, there is more to do.

| Version | What changes, and what to do |
|---|---|
| 0.61 | The image goes from Python 3.11 to 3.12, and a function that was stored under one does not load under the other. Run `feast apply` again. Also materialize again any view whose join keys have names outside ASCII. |
| 0.65 | A SQL registry in MySQL needs `LONGBLOB` columns. Change them yourself, with `ALTER TABLE`. |
| 0.66 | Functions are stored in another form. Run `feast apply` again. |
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
