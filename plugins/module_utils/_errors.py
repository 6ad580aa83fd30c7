"""The errors that this collection raises on purpose. Their text is fit to show: it never holds a secret value."""

from __future__ import annotations

import functools
import traceback
from collections.abc import Callable, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from typing import ParamSpec

Path = tuple[str | int, ...]

MAX_PROBLEMS = 100
"""The most problems, or warnings of one sort, that are reported for one object."""


class FeastOpsError(Exception):
    """The base of every expected failure. Anything else is a bug, and keeps its traceback unless `contained`."""


class InputError(FeastOpsError):
    """An option, a file or a document that cannot be understood."""


class StoreError(FeastOpsError):
    """Something that stops one store and leaves the others alone."""


class UnexpectedError(StoreError):
    """Any other exception in the work on one store. It says where, as the exception's own text may quote a secret."""

    def __init__(self, error: Exception) -> None:
        places = [(frame.f_code.co_filename, line) for frame, line in traceback.walk_tb(error.__traceback__)]
        ours = [f"{path.rpartition('module_utils/')[2]}:{line}" for path, line in places if "module_utils/" in path]
        super().__init__(
            f"an unexpected {type(error).__name__} was raised at {ours[-1]}; "
            "undo any edit by hand to the store's objects, and report this as a bug"
        )
        # A thread that cannot be started is a plain RuntimeError.
        self.may_pass = isinstance(error, MemoryError | OSError) or type(error) is RuntimeError
        """Whether the machine ran short of something. Otherwise the same data will raise it again."""


@contextmanager
def contained() -> Iterator[None]:
    """Turn any exception into one of ours, so that it fails only the store that is being worked on."""
    try:
        yield
    except FeastOpsError:
        raise
    except Exception as error:  # noqa: BLE001 - What a tenant writes may upset any code that reads it.
        raise UnexpectedError(error) from None


@dataclass(frozen=True)
class Problem:
    """One fault in a manifest: where it is, then what is wrong and what to do."""

    path: Path
    text: str

    def under(self, *prefix: str | int) -> Problem:
        return replace(self, path=(*prefix, *self.path))

    def __str__(self) -> str:
        return f"{spell(self.path)}: {self.text}" if self.path else self.text


class Lacking(Problem):
    """The manifest refers to an object or an API that is not there."""


class SpecError(StoreError, ValueError):
    """The faults of one manifest, up to the limit. It is a ValueError so that a pydantic validator can raise it."""

    def __init__(self, problems: Iterable[Problem]) -> None:
        self.problems = capped(problems)
        super().__init__("\n".join(map(str, self.problems)))


Findings = Iterator[tuple[str, str]]
"""What a check yields: for each problem, a path such as `jobs[0].name`, and a text."""

_Arguments = ParamSpec("_Arguments")


def about(root: str) -> Callable[[Callable[_Arguments, Findings]], Callable[_Arguments, Iterator[Problem]]]:
    """Turn a check's findings into problems. Their paths start below `root`, and an empty one is `root` itself."""

    def decorate(check: Callable[_Arguments, Findings]) -> Callable[_Arguments, Iterator[Problem]]:
        @functools.wraps(check)
        def problems(*args: _Arguments.args, **kwargs: _Arguments.kwargs) -> Iterator[Problem]:
            return (Problem(dotted(f"{root}.{path}" if path else root), text) for path, text in check(*args, **kwargs))

        return problems

    return decorate


def capped(problems: Iterable[Problem], noun: str = "problems") -> list[Problem]:
    """Return the distinct problems up to the limit, and then one that says so. The rest are never asked for."""
    distinct: dict[Problem, None] = {}
    for problem in problems:
        if len(distinct) == MAX_PROBLEMS and problem not in distinct:
            return [*distinct, Problem((), f"has more than {MAX_PROBLEMS} {noun}; correct those above to see the rest")]
        distinct[problem] = None
    return list(distinct)


def spell(path: Path) -> str:
    """Return a path as Kubernetes prints it, such as `spec.services.ui.env[0].name`."""
    return "".join(f"[{step}]" if isinstance(step, int) else f".{step}" for step in path).removeprefix(".")


def dotted(path: str) -> Path:
    return tuple(path.split("."))
