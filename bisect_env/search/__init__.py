"""The algorithm. It does no I/O: downloads, boots and reboots are only numbers to it.

history, space       the trials by stack, and the stacks as points
rules, paths         the mixes that are never tried, and the ways between two stacks that avoid them
bugs, comparable     which failures are one bug, and which trials may be compared
noise_model          what results say about a boundary: `pass_fail` for passes and failures, `metric` for measurements
boundary, minimize   one boundary, then one cause
detours, remedy      around untestable mixes among many factors; the proof that a pin cures the failing end
between, fixing      where to look when the ends are no pair, and when there is only one stack
deduction            all causes, and the questions that are still open
choice               the trial that answers most of those for its cost
"""

from bisect_env.search.choice import Done, Search
from bisect_env.search.estimates import Estimate, estimate

__all__ = ["Done", "Estimate", "Search", "estimate"]
