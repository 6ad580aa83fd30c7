"""What the playbook `status` prints: a table of all stores, and a full screen if there is only one.

It is laid out for Ansible's default callback, which prints a list as one JSON string to a line.
"""

from __future__ import annotations

import datetime
import textwrap
from collections.abc import Iterator, Sequence

from .._data import Object, dig
from .._labels import BACKUP
from .._live.status import OVERALL, STALLED, Status
from .._spec.sharing import subcommand
from .._spec.store import Identity
from .probe import SERVING, UNREADABLE

_HEADINGS = ("STORE", "PHASE", "REPLICAS", "FEAST", "REVISION", "MATERIALIZED", "BACKUP")
_JOB_TIMES = ("last_start", "last_success")

NONE = "-"

_WIDTH = 108
_UNITS = (("d", 86400), ("h", 3600), ("m", 60), ("s", 1))


def summary(server: str, stores: list[Object], now: datetime.datetime, *, strict: bool = False) -> list[str]:
    """Return the lines to show for stores as `featurestore_info` describes them."""
    if not stores:
        return [f"Server {server}", "No store was found"]
    headings = (*_HEADINGS, *(["PROBE"] if "probe" in stores[0] else []))
    lines = [f"Server {server}", "", *table(headings, *(_row(store, now) for store in stores))]
    if unread := sum("views" not in store and "replicas" in store["status"] for store in stores):
        lines.append(f"MATERIALIZED counts only scheduled runs where the registry was not read ({unread} of these)")
    causes = needing_attention(stores, now, strict=strict)
    lines += _section("Needs attention", [line for cause in causes for line in _with_log(cause)])
    return lines + _screen(stores[0], now) if len(stores) == 1 else lines


def needing_attention(stores: list[Object], now: datetime.datetime, *, strict: bool) -> list[str]:
    """Return each cause with its store. With `strict`, an unread registry is one, unless only Feast can read it."""
    return [f"{identity_in(store)}: {cause}" for store in stores for cause in _causes(store, now, strict=strict)]


def _with_log(cause: str) -> list[str]:
    """Return a cause as lines. Those that it has indented, such as a log's, stay apart."""
    first, *rest = cause.split("\n    ")
    return [*wrapped(first), *(line for part in rest for line in wrapped(part, indent=" " * 8))]


def identity_in(store: Object) -> Identity:
    return Identity(store["name"], store["namespace"])


def _section(title: str, lines: list[str]) -> list[str]:
    return ["", title, *lines] if lines else []


def _row(store: Object, now: datetime.datetime) -> list[object]:
    status = store["status"]
    wanted = dig(status, "scalingStatus", "desiredReplicas") or dig(status, "applied", "replicas") or 1
    return [
        identity_in(store),
        status.get("phase", "Unknown") + (" (paused)" if store["paused"] else ""),
        f"{status.get('replicas', 0)}/{wanted}" if "applied" in status else NONE,
        status.get("feastVersion", NONE),
        _revision(status.get("release") or {}),
        ago(_last_materialization(store), now),
        ago(dig(status, "backup", "lastTime"), now),
        *([store["probe"]["result"]] if "probe" in store else []),
    ]


def _revision(release: Object) -> str:
    """Return the commit of the last release, or else its digest. One that does not serve is marked."""
    name, phase = release.get("commit", "")[:7] or release.get("revision") or NONE, release.get("phase", "Released")
    return name if phase == "Released" else f"{name} ({phase.lower()})"


def _last_materialization(store: Object) -> str | None:
    """Return the registry's word if it has been read, and else the last success of a CronJob that materializes."""
    if "views" in store:
        times = [view["materialized_to"] for view in store["views"]]
    else:
        names = _materializing(store)
        times = [job["last_success"] for job in store["jobs"] if job["name"] in names]
    return max(filter(None, times), default=None)


def _materializing(store: Object) -> list[str]:
    """Name the CronJobs that materialize, as the store's `jobs` name them."""
    if not any(job["last_success"] for job in store["jobs"]):
        return []
    if not (deployed := Status.of(store).store(identity_in(store))):
        return []
    if jobs := deployed.extensions.jobs:
        return [job.name for job in jobs if subcommand(job.args).startswith("materialize")]
    return [deployed.id.child()] if any("materialize" in command for command in deployed.cron_commands) else []


def _causes(store: Object, now: datetime.datetime, *, strict: bool) -> Iterator[str]:
    """Yield each reason for which the store is not well."""
    status = store["status"]
    if "error" in store:
        yield f"only its stored status is shown: {store['error']}"
    messages = {it["type"]: it.get("message") for it in status.get("conditions", ())}
    cause = ""
    if status.get("phase") != "Ready":
        yield (cause := messages.get(STALLED) or messages.get(OVERALL) or "no run has reported on it yet")
    release = status.get("release") or {}
    if release.get("phase") == "Failed" and release.get("message", "") not in cause:
        yield f"its last release failed: {release['message']}"
    backup = status.get("backup") or {}
    failed, taken = moment(backup.get("failureTime")), moment(backup.get("lastTime"))
    if backup.get("failure") and not (failed and taken and taken > failed):
        yield f"a backup failed{f' {ago(failed, now)}' if failed else ''}: {backup['failure']}"
    yield from _failed_jobs(store, now)
    if "probe" in store and store["probe"]["result"] != SERVING:
        yield f"probe: {store['probe']['message']}"
    elif store.get("views_error", "").startswith(UNREADABLE):
        yield store["views_error"]
    elif strict and "views_error" in store and not (cause or store.get("views_unsupported")):
        yield f"its views may be stale, as its registry was not read: {store['views_error']}"
    if stale := [view["name"] for view in store.get("views", ()) if view["stale"]]:
        yield f"the data of {', '.join(stale)} is older than its TTL; materialize it"


def _failed_jobs(store: Object, now: datetime.datetime) -> Iterator[str]:
    """Yield a cause for each CronJob whose last finished run had no success. For backups, status has one itself."""
    has_backups = dig(store, "status", "applied", "extensions", "backup", "schedule")
    for job in store.get("jobs", ()):
        if (ran := job.get("last_failure")) and not (has_backups and job["name"] == BACKUP):
            why = f": {job['failure']}" if job.get("failure") else "; see its log"
            yield f"the scheduled job {job['name']} did not succeed when it ran {ago(ran, now)}{why}"


def _screen(store: Object, now: datetime.datetime) -> list[str]:
    status = store["status"]
    endpoints = [(name, host, store["external_addresses"].get(name, "")) for name, host in store["endpoints"].items()]
    passed = dig(store, "probe", "result") == SERVING
    return [
        *_section("Probe", wrapped(store["probe"]["message"]) if passed else []),
        *_section("Release", wrapped(dig(status, "release", "message") or "")),
        *_section("Release history", _history(dig(status, "release", "history") or [], now)),
        *_section("Last backup", wrapped(dig(status, "backup", "last") or "")),
        *_section("Endpoints", table(*sorted(endpoints), indent="  ")),
        *_section("Feature views", _views(store)),
        *_section("Scheduled jobs", _jobs(store, now)),
        *_section("Recent events", _events(store, now)),
    ]


def _history(releases: list[Object], now: datetime.datetime) -> list[str]:
    keys = ("outcome", "revision", "commit", "feastVersion", "image")
    rows = [(ago(it.get("time"), now), *(it.get(key, NONE) for key in keys)) for it in releases]
    return table(("ENDED", "OUTCOME", "REVISION", "COMMIT", "FEAST", "IMAGE"), *rows, indent="  ") if rows else []


def _views(store: Object) -> list[str]:
    if "views" not in store:
        return wrapped(f"Not known: {store['views_error']}") if "views_error" in store else []
    rows = [
        (it["name"], *(NONE if it[key] is None else duration(it[key]) for key in ("age", "ttl")), _freshness(it))
        for it in store["views"]
    ]
    return table(("VIEW", "AGE", "TTL", "STATE"), *rows, indent="  ") if rows else ["  None"]


def _freshness(view: Object) -> str:
    if not view["online"]:
        return "not online"
    if view["age"] is None:
        return "never materialized"
    if not view["ttl"]:
        return "no TTL"
    return "STALE" if view["stale"] else "fresh"


def _jobs(store: Object, now: datetime.datetime) -> list[str]:
    rows = [
        (it["name"], "suspended" if it["suspended"] else it["schedule"], *(ago(it[key], now) for key in _JOB_TIMES))
        for it in store["jobs"]
    ]
    return table(("JOB", "SCHEDULE", "LAST START", "LAST SUCCESS"), *rows, indent="  ") if rows else []


def _events(store: Object, now: datetime.datetime) -> list[str]:
    if "events" not in store:
        return wrapped(f"Not known: {store['events_error']}") if "events_error" in store else []
    lines = []
    for event in store["events"]:
        count = f" ({event['count']} times)" if event["count"] > 1 else ""
        what = f"{event['type']} {event['reason']}{count}, {event['object']}"
        lines += wrapped(f"{ago(event['time'], now)}: {what}: {event['message']}")
    return lines or ["  None"]


def plain(text: object) -> str:
    """Return the text on one line, without what JSON would escape or a terminal would obey."""
    printable = "".join(it if it.isprintable() else " " for it in str(text))
    return " ".join(printable.replace('"', "'").split())


def table(*rows: Sequence[object], indent: str = "") -> list[str]:
    cells = [[plain(cell) for cell in row] for row in rows]
    widths = [max(map(len, column)) for column in zip(*cells, strict=True)]
    return [(indent + "  ".join(map(str.ljust, row, widths))).rstrip() for row in cells]


def wrapped(text: str, indent: str = "  ") -> list[str]:
    """Return the text as lines that fit a screen. Names are never broken, so that they can be copied."""
    return textwrap.wrap(
        plain(text),
        _WIDTH,
        initial_indent=indent,
        subsequent_indent=f"{indent}    ",
        break_long_words=False,
        break_on_hyphens=False,
    )


def duration(seconds: int) -> str:
    """Return a length of time in its two largest units, such as `2d 3h`."""
    parts: list[str] = []
    rest = max(seconds, 0)
    for unit, size in _UNITS:
        count, rest = divmod(rest, size)
        if count or parts:
            parts.append(f"{count}{unit}" if count else "")
    return " ".join(parts[:2]).strip() or "0s"


def moment(time: object) -> datetime.datetime | None:
    """Read an RFC 3339 time. Anyone in a store's namespace may have written it, so anything else counts as none."""
    try:
        return datetime.datetime.fromisoformat(str(time)).astimezone(datetime.UTC)
    except (ValueError, OverflowError):
        return None


def ago(time: object, now: datetime.datetime) -> str:
    then = moment(time)
    return f"{duration(int((now - then).total_seconds()))} ago" if then else NONE
