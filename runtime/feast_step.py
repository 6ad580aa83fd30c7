"""Run the phase of a release that the variable FEAST_RELEASE asks for, in the folder of `feature_store.yaml`."""

from __future__ import annotations

import json
import os
import sys

from feast_programs import Report, Request, failing_as
from feast_runtime import own_code
from feast_stores import ProgramError


def main() -> int:
    report = Report()
    try:
        with failing_as("the image's python3 cannot import Feast"):
            from feast_programs.release import Release
        with failing_as("the release's Job has failed"):
            request = Request(**json.loads(os.environ["FEAST_RELEASE"]))
            if request.step in ("plan", "apply"):
                report.packages, report.notes = own_code.installed()
            # As with the command `feast`, the repository's modules come after the installed ones.
            sys.path.append(os.getcwd())  # noqa: PTH109
            getattr(Release(request, report), request.step)()
    except ProgramError as error:
        report.error = str(error)
    report.send()
    return 1 if report.error else 0


if __name__ == "__main__":
    sys.exit(main())
