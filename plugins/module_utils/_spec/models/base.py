"""What the spec's models have in common: the types of fields, and the way back to JSON."""

from __future__ import annotations

from typing import Annotated, Any, ClassVar, Self

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from ..._data import Object
from ..embedded import Schema
from .rules import Rule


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
