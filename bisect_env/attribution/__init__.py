"""From observations to outcomes, causes and verdicts. Pure: it reads trials, and runs nothing.

reading, witnesses   one trial: how it ended, and whether it may be compared with others
ledger               the trials by stack
rates, levels        the two scales: what passes and failures, or measurements, say about a boundary
line, flips          one boundary, then one cause
deduction            all causes, and the questions still open, which the search answers
finding              the report's entry, with verdicts and reasons
"""

from bisect_env.attribution.finding import attribute
from bisect_env.attribution.signs import read_signs

__all__ = ["attribute", "read_signs"]
