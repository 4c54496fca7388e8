"""A stack: one value for every factor."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any


class Stack(Mapping[str, str | None]):
    """Factor names to value names; None is the matrix's `null`. Immutable and hashable."""

    __slots__ = ("_hash", "_values")

    def __init__(self, values: Mapping[str, str | None] | Iterable[tuple[str, str | None]] = ()) -> None:
        self._values: dict[str, str | None] = dict(values._values if isinstance(values, Stack) else values)
        self._hash = hash(frozenset(self._values.items()))

    def __getitem__(self, factor: str) -> str | None:
        return self._values[factor]

    def __iter__(self) -> Iterator[str]:
        return iter(self._values)

    def __len__(self) -> int:
        return len(self._values)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return self._values == (other._values if isinstance(other, Stack) else other)

    def __repr__(self) -> str:
        return f"Stack({self._values!r})"

    def __reduce__(self) -> tuple[Any, ...]:
        # A string's hash differs between processes, so the cached one must not travel.
        return Stack, (self._values,)

    def differences(self, other: "Stack") -> tuple[str, ...]:
        """The factors whose value is not the same in `other`."""
        return tuple(factor for factor, value in self._values.items() if other._values[factor] != value)

    @classmethod
    def __get_pydantic_core_schema__(cls, _source: Any, handler: Any) -> Any:
        from pydantic_core import core_schema

        return core_schema.no_info_after_validator_function(
            cls, handler(dict[str, str | None]), serialization=core_schema.plain_serializer_function_ser_schema(dict)
        )
