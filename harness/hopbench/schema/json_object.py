"""Dataclasses that are stored as JSON objects, and the types of their fields."""

from dataclasses import MISSING, dataclass, field, fields
from typing import Annotated, Any, ClassVar


class Limits:
    """Constraints that pydantic enforces on an `Annotated` type. Declaring them does not import it."""

    def __init__(self, **constraints: object) -> None:
        self._constraints = constraints

    def __get_pydantic_core_schema__(self, source: Any, handler: Any) -> Any:
        return {**handler(source), **self._constraints}


Flag = Annotated[bool, Limits(strict=True)]
Integer = Annotated[int, Limits(strict=True, gt=-(2**64), lt=2**64)]
Count = Annotated[int, Limits(strict=True, ge=0, lt=2**64)]
Amount = Annotated[float, Limits(strict=True, ge=0, lt=1e18)]
# Ratios of times are taken through their logarithms, so a time cannot be 0.
Seconds = Annotated[float, Limits(strict=True, gt=1e-12, lt=1e9)]


@dataclass(kw_only=True)
class JsonObject:
    """A field that is None or empty is left out of the JSON, unless `always_written` names it.

    Fields that this release does not know are kept in `unknown_fields`, and written back.
    """

    always_written: ClassVar[tuple[str, ...]] = ()

    unknown_fields: dict[str, Any] = field(default_factory=dict, repr=False)

    def to_json(self) -> dict[str, Any]:
        values = {name: value for name, value in vars(self).items() if name != "unknown_fields"}
        written = {
            name: _to_json(value)
            for name, value in values.items()
            if name in self.always_written or value not in (None, [], {})
        }
        return written | self.unknown_fields

    @classmethod
    def _arguments_from_json(cls, data: dict[str, Any]) -> dict[str, Any]:
        """The constructor's arguments, not yet validated."""
        arguments, unknown = split_known_fields(cls, data, never=("unknown_fields",))
        return arguments | {"unknown_fields": unknown}

    @classmethod
    def __get_pydantic_core_schema__(cls, source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        def arguments(data: Any) -> Any:
            return cls._arguments_from_json(data) if isinstance(data, dict) else data

        # Pydantic finds a class that it has met before by its `ref`, which must therefore lead to the wrapper.
        schema = dict(handler.resolve_ref_schema(handler(source)))
        ref = schema.pop("ref")
        return core_schema.no_info_before_validator_function(arguments, schema, ref=ref)


def split_known_fields(
    cls: Any, data: dict[str, Any], never: tuple[str, ...] = ()
) -> tuple[dict[str, Any], dict[str, Any]]:
    """The items of `data` that are fields of the dataclass `cls`, and the rest. A null gives way to a default."""
    known = {declared.name: declared for declared in fields(cls) if declared.name not in never}
    required = {name for name, declared in known.items() if declared.default is declared.default_factory is MISSING}
    arguments = {
        name: value for name, value in data.items() if name in known and (value is not None or name in required)
    }
    return arguments, {name: value for name, value in data.items() if name not in known}


def _to_json(value: Any) -> Any:
    if isinstance(value, list) and value and isinstance(value[0], JsonObject):
        return [item.to_json() for item in value]
    return value.to_json() if hasattr(value, "to_json") else value
