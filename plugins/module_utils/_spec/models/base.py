"""What the spec's models have in common: field types, cross-field rules, and the way back to JSON."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ..._data import Object
from ..embedded import Schema
from ..scalars import to_bool


def typed(type_: str, *keys: str) -> BeforeValidator:
    """Return a validator that checks a field as Kubernetes checks that type."""
    return BeforeValidator(Schema(type_, keys))


Text = Annotated[str, typed("string")]
Flag = Annotated[bool, typed("boolean")]
Int32 = Annotated[int, typed("int32")]
Int64 = Annotated[int, typed("int64")]
IntOrText = Annotated[int | str, typed("IntOrString")]
Texts = Annotated[list[str], typed("[]string")]
TextMap = Annotated[dict[str, str], typed("{}string")]
Env = Annotated[list[Object], typed("[]EnvVar")]
EnvFrom = Annotated[list[Object], typed("[]EnvFromSource")]
Resources = Annotated[Object, typed("ResourceRequirements")]


def required(description: str, **settings: Any) -> Any:
    return Field(description=description, **settings)


def optional(description: str, default: Any = None, **settings: Any) -> Any:
    """Declare a field that a manifest may leave out.

    With None as the default, an empty value is kept. With an empty default, the two mean the same.
    """
    return Field(default, description=description, **settings)


@dataclass(frozen=True)
class Rule:
    """A condition on a block as it was written, so that it is reported together with faults in the block's fields.

    `holds` must bear values of any type. `field` is the key to blame, if there is one.
    `cel` is the same condition for the CRD; without it, only a run finds the fault. The CRD's message is fixed, so
    `summary` stands in for one that is made from the block.
    """

    holds: Callable[[Object], bool]
    message: str | Callable[[Object], str]
    field: str = ""
    cel: str = ""
    summary: str = ""


def cel_has(path: str) -> str:
    """Return a CEL expression that says whether the field at that path is set.

    CEL's `has` fails on a missing parent, so each step of the path is tested.
    """
    steps = path.split(".")
    tests = (f"has(self.{'.'.join(steps[: index + 1])})" for index in range(len(steps)))
    return f"({' && '.join(tests)})"


def cel_starts(path: str, *prefixes: str) -> str:
    tests = (f"self.{path}.startsWith('{prefix}')" for prefix in prefixes)
    return f"({cel_has(path)} && ({' || '.join(tests)}))"


def cel_true(path: str) -> str:
    return f"({cel_has(path)} && self.{path})"


def one_of(*keys: str) -> Rule:
    choices = f"{', '.join(keys[:-1])} or {keys[-1]}"

    def message(block: Object) -> str:
        found = [key for key in keys if key in block]
        if found:
            return f"has {' and '.join(found)}; keep exactly one of {choices}"
        return f"needs exactly one of {choices}; add one (an empty block is written as {{}})"

    return Rule(
        lambda block: sum(key in block for key in keys) == 1,
        message,
        cel=f"[{', '.join(f'has(self.{key})' for key in keys)}].exists_one(it, it)",
        summary=f"needs exactly one of {choices}",
    )


def is_true(value: Any) -> bool:
    """Say whether a value, as it was written, means true.

    One that is no boolean has its own error, and counts as false.
    """
    try:
        return to_bool(value)
    except ValueError:
        return False


def starts(value: Any, *prefixes: str) -> bool:
    return isinstance(value, str) and value.startswith(prefixes)


class Model(BaseModel):
    model_config = ConfigDict(alias_generator=to_camel, extra="forbid", hide_input_in_errors=True)

    rules: ClassVar[tuple[Rule, ...]] = ()

    @classmethod
    def of(cls, **written: Any) -> Self:
        """Make a block from fields that are spelt as in a manifest."""
        return cls.model_validate(written)

    def dump(self) -> Object:
        """Return the block as the Go operator writes it to `status.applied`."""
        dumped = {}
        for name, field in type(self).model_fields.items():
            value = getattr(self, name)
            if value is not None and (value or value != field.default):
                dumped[field.alias or name] = _dumped(value)
        return dumped


def _dumped(value: Any) -> Any:
    if isinstance(value, list):
        return [_dumped(item) for item in value]
    return value.dump() if isinstance(value, Model) else value


class Reference(Model):
    name: Text = optional("The name of an object in the store's namespace.", "")
