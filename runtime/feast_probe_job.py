"""The standing probe: ask a store's Services what a client would, and exit with 1 unless each answers well.

Nothing masks a Job's log, and an error's text may hold a password. So this prints what has failed, and not that text.
"""

from __future__ import annotations

import json
import sys
from typing import Any

import feast_packed  # noqa: F401  # pylint: disable=unused-import
from feast_probe import asking, views

_TIMEOUT = 30


def main(servers: dict[str, Any], project: str, checks: list[Any], reads_registry: bool) -> bool:
    """Print a line for each request, and say whether all is well."""
    reading = views.main(_TIMEOUT) if reads_registry else {}
    if "error" in reading:
        print(f"FAILED: the registry cannot be read ({reading['error'].partition(':')[0]})")
    elif "skipped" in reading:
        print(f"skipped: the registry: {reading['skipped']}")
    questions = {f"checks[{index}]": _question(check) for index, check in enumerate(checks)} or {
        f"a read of {view['name']}": view["question"] for view in reading.get("views", ()) if view["question"]
    }
    answers = asking.main(servers, project, list(questions.values()), _TIMEOUT)
    reads_some = any(it["question"] is not None and it.get("status") == 200 for it in answers)
    verdicts = []
    for answer in answers:
        index = answer["question"]
        verdict, detail = _judged(answer, checks[index] if checks and index is not None else None, reads_some)
        what = "a request" if index is None else list(questions)[index]
        print(f"{verdict}: {what} to the {answer['server']} server: {detail}")
        verdicts.append(verdict)
    return "error" not in reading and "FAILED" not in verdicts


def _question(check: dict[str, Any]) -> dict[str, Any]:
    if "featureService" in check:
        return {"feature_service": check["featureService"], "entities": check["entities"]}
    return {"features": check["features"], "entities": check["entities"]}


def _judged(answer: dict[str, Any], check: dict[str, Any] | None, reads_some: bool) -> tuple[str, str]:
    """Return `ok`, `skipped` or `FAILED`, and why."""
    status, is_read = answer.get("status"), answer["question"] is not None
    if "skipped" in answer:
        return "skipped", answer["skipped"]
    if status is None:
        return "FAILED", f"no answer ({answer['kind']})"
    if check and answer.get("nulls") and not check.get("allowNull"):
        return "FAILED", f"null for {', '.join(answer['nulls'])}"
    # During a release, the registry has views that the old pods do not serve.
    if status == 404 and is_read and not check and reads_some:
        return "skipped", "the pod does not have this view yet"
    # A server that refuses a listing has still read its permissions from the registry.
    return "ok" if status == 200 or (status == 403 and not is_read) else "FAILED", f"status {status}"


if __name__ == "__main__":
    sys.exit(0 if main(**json.loads(sys.argv[1])) else 1)
