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
For any other image, it goes by the version that a pod's `feast-init` or a release's Job has found in that image, so nothing is
checked until one has run. The `status` playbook and `featurestore_info` show the version of the online server, or else of the
first server, and none while it is unknown. The stored `status.feastVersion` has {default} meanwhile, as under the Go operator.

## What needs a newer Feast

The run warns if you use one of these settings with an image that is too old for it.

| Setting | Needs | An older Feast |
|---|---|---|
{needs}

The published image of {without_git} has no git, so it cannot fetch `feastProjectDir.git`.

## What the published image lacks

The published image has the drivers for AWS, Google Cloud, Snowflake, Redis, MySQL, PostgreSQL, DuckDB and Milvus. It lacks
those in this table, and the run warns if you use one of them with `feastdev/feature-server`. [Add the extra](code.md#packages-and-shared-code)
to `extensions.python.requirements`, or build an image if it needs Java or a compiler. If you install Feast 0.66 from scratch, also install
`fastapi<0.142`, or its REST registry may not start.

| Setting | Extra | Without it |
|---|---|---|
{missing}

## Known limits

Before 0.67, a read of the offline server is three calls that must reach one pod. That holds if either the client or the server is
so old. With several replicas behind a mesh or a gateway, which balances each call, give the Service session affinity there.
[Security](security.md#who-is-served) lists what older versions leave open under OIDC and `noAuth`.

## Changing the version

[Upgrading](upgrading.md#feast) has the steps. If your change passes one of these versions, there is more to do, and the run warns of it.

| Version | What changes, and what to do |
|---|---|
{changes}
"""  # noqa: E501 - The manual has longer lines.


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
        changes="\n".join(f"| {known.spelt(version)} | {change} |" for version, change in known.CHANGES.items()),
    )
