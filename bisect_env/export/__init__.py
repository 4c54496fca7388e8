"""Writes a reproducer: the passing and the failing stack of a finding, for someone who has only Docker."""

from bisect_env.export.reproducer import export

__all__ = ["export"]
