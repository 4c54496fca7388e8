"""Chooses the next stack to try. Pure: downloads, boots and reboots are only numbers to it."""

from bisect_env.search.choice import Done, Search
from bisect_env.search.estimates import Estimate, estimate

__all__ = ["Done", "Estimate", "Search", "estimate"]
