"""What a matrix says of its stack, for the probes that have a form for each kind of stack."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Named:
    factors: frozenset[str] = frozenset()
    varied: frozenset[str] = frozenset()  # the factors with more than one value
    devices: tuple[str, ...] = ()  # as typed


NOTHING = Named()
