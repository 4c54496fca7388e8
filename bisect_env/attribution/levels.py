"""The scale for probes that measure.

Machine load drifts, so no measurement is used as it stands. The better end is the reference, and is run again after
every second trial:

    R a b R c a R b b R

Each other measurement is compared, in logarithms, with the line between the reference runs on either side of it, which
cancels any steady drift. A stack's level is the mean of those contrasts, signed so that higher is worse. Noise is
estimated from how contrasts of one stack, and reference runs, differ among themselves.

A stack most likely sits at the reference's level or at the failing end's, but may sit anywhere. That is why a clear
step takes few runs, while a level near the tolerance is still judged by the tolerance.
"""

import math
from collections.abc import Collection, Iterable, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

import numpy as np

from bisect_env.attribution.ledger import Ledger
from bisect_env.attribution.scale import Ends, Floats, Group, Open, Posterior, entropy
from bisect_env.attribution.space import Point
from bisect_env.attribution.statistics import t_cdf, t_density, t_quantile
from bisect_env.model.probe import Metric
from bisect_env.model.report import Effect

_TINY = 1e-9  # keeps the logarithm of a metric of zero finite
_LEAST_NOISE = 0.01  # counts as one observation, so that a few equal readings do not prove that there is none
_ANYWHERE = 0.1  # the prior of a level that is neither the reference's nor the failing end's
_WANDER = 0.02  # the variance, in units of noise, that drift may add for each trial since the nearest reference run
_MOST_AT_AN_END = 30
_MOST_ELSEWHERE = 12


@dataclass(frozen=True, slots=True)
class _Contrast:
    """A weighted sum of measurements whose weights add up to nothing, kept so that its variance is exact."""

    value: float
    weights: dict[int, float]  # by the measurement's place in time
    distance: float = 0.0  # in trials, from the reference runs that it leans on

    def minus(self, other: "_Contrast") -> "_Contrast":
        weights = {at: self.weights.get(at, 0.0) - other.weights.get(at, 0.0) for at in self.weights | other.weights}
        return _Contrast(self.value - other.value, weights, max(self.distance, other.distance))

    @property
    def variance(self) -> float:
        return sum(weight * weight for weight in self.weights.values())


def _mean(contrasts: Sequence[_Contrast]) -> _Contrast:
    weights: dict[int, float] = {}
    for contrast in contrasts:
        for at, weight in contrast.weights.items():
            weights[at] = weights.get(at, 0.0) + weight / len(contrasts)
    return _Contrast(
        sum(it.value for it in contrasts) / len(contrasts),
        weights,
        sum(it.distance for it in contrasts) / len(contrasts),
    )


@dataclass(frozen=True, slots=True)
class _Level:
    mean: float
    error: float
    df: int

    def above(self, level: float) -> float:
        """The chance that the true level is higher than this one."""
        return t_cdf((self.mean - level) / self.error, self.df)

    def density(self, level: float, error: float = 0.0) -> float:
        spread = math.hypot(self.error, error)
        return t_density((self.mean - level) / spread, self.df) / spread


class Levels:
    def __init__(self, ledger: Ledger, metric: Metric) -> None:
        self._ledger = ledger
        self._sign = 1.0 if metric.better == "lower" else -1.0
        # Nothing can be 100% lower, so there the tolerance is read as a factor.
        shortfall = metric.better == "higher" and metric.tolerance < 1
        self._tolerance = -math.log1p(-metric.tolerance) if shortfall else math.log1p(metric.tolerance)
        self._metric = metric
        self._series = [
            (point, self._sign * math.copysign(math.log1p(abs(value) / _TINY), value))
            for point, reading in ledger.readings
            if reading.reason is None and (value := reading.trial.signs.metric) is not None
        ]
        self.reference = self._better_end()
        self._contrasts = self._against(self.reference, len(self._series))
        self._levels: dict[tuple[Point, ...], _Level | None] = {}

    @property
    def bug(self) -> str | None:
        what = f"{self._metric.time} time" if self._metric.time else "the metric"
        return f"slowdown: {what} is worse than the better end's by more than {self._metric.tolerance * 100:g}%"

    def _better_end(self) -> Point:
        """Judged on the runs up to the last that had the ends side by side, so that later ones cannot sway it."""
        baseline, candidate = self._ledger.space.baseline, self._ledger.space.candidate
        counts, stop = {baseline: 0, candidate: 0}, 0
        for at, (point, _) in enumerate(self._series):
            if point in counts:
                counts[point] += 1
                if counts[point] <= min(counts.values()) + 1:
                    stop = at + 1
        if not counts[baseline]:
            return candidate
        contrasts = self._against(baseline, stop).get(candidate)
        return candidate if contrasts and _mean(contrasts).value < 0 else baseline

    def _against(self, reference: Point, stop: int) -> dict[Point, list[_Contrast]]:
        """The contrasts of each other stack. Reference runs in a row are taken together, as one anchor."""
        series = self._series[:stop]
        anchors: list[list[int]] = []
        others = []
        for at, (point, _) in enumerate(series):
            if point != reference:
                others.append((at, len(anchors)))
            elif anchors and anchors[-1][-1] == at - 1:
                anchors[-1].append(at)
            else:
                anchors.append([at])
        contrasts: dict[Point, list[_Contrast]] = {}
        for at, after in others if anchors else ():
            contrasts.setdefault(series[at][0], []).append(self._contrast(at, anchors[max(after - 1, 0) : after + 1]))
        return contrasts

    def _contrast(self, at: int, anchors: Sequence[Sequence[int]]) -> _Contrast:
        shares = [1.0]
        if len(anchors) == 2:
            before, after = (sum(anchor) / len(anchor) for anchor in anchors)
            shares = [(after - at) / (after - before), (at - before) / (after - before)]
        weights = {at: 1.0}
        for anchor, share in zip(anchors, shares, strict=True):
            weights |= dict.fromkeys(anchor, -share / len(anchor))
        value = sum(weight * self._series[place][1] for place, weight in weights.items())
        return _Contrast(value, weights, min(abs(at - place) for place in weights if place != at) - 1)

    @staticmethod
    def _scatter(residuals: Iterable[_Contrast]) -> list[float]:
        return [residual.value**2 / residual.variance for residual in residuals]

    def _own_scatter(self, point: Point) -> list[float]:
        return self._scatter(later.minus(earlier) for earlier, later in pairwise(self._contrasts.get(point, ())))

    @cached_property
    def _noise(self) -> tuple[float, float]:
        """The variance of one measurement, and its degrees of freedom."""
        runs = [at for at, (point, _) in enumerate(self._series) if point == self.reference]
        threes = zip(runs, runs[1:], runs[2:], strict=False)
        squares = self._scatter(self._contrast(middle, [[before], [after]]) for before, middle, after in threes)
        squares += [square for point in self._contrasts for square in self._own_scatter(point)]
        # Neighbouring residuals share measurements, so each is worth about two thirds of an independent one.
        return (sum(squares) + _LEAST_NOISE**2) / (len(squares) + 1), max(len(squares) * 2 / 3, 1.0)

    def _estimate(self, contrast: _Contrast, points: Iterable[Point]) -> _Level:
        variance, df = self._noise
        own = [square for point in points for square in self._own_scatter(point)]
        variance = max(variance, (4 * variance + sum(own)) / (4 + len(own)))  # some stacks are noisier than the rest
        error = math.sqrt(variance * (contrast.variance + _WANDER * contrast.distance))
        return _Level(contrast.value, error, min(round(df), 40))

    def _level(self, points: Iterable[Point]) -> _Level | None:
        key = tuple(point for point in points if point in self._contrasts)
        if key and key not in self._levels:
            self._levels[key] = self._estimate(_mean([it for point in key for it in self._contrasts[point]]), key)
        return self._levels.get(key)

    def _worse(self, level: _Level | None, doubt: float) -> bool:
        """By more than the tolerance, and by more than noise."""
        return level is not None and level.mean > self._tolerance and level.above(0) > 1 - doubt

    def _log_odds(self, group: Group, step: _Level | None) -> float:
        """For a group failing. `step` is the level of other stacks that fail."""
        if self.reference in group:
            return -50.0
        level = self._level(group)
        if level is None:
            return 0.0
        step = step if step and step.mean > self._tolerance else None
        width = max(0.3, self._tolerance, step.mean if step else 0.0)
        beyond = level.above(self._tolerance)
        passing = (1 - _ANYWHERE) * level.density(0) + _ANYWHERE * (1 - beyond) / width
        failing = beyond / width
        if step:
            failing = (1 - _ANYWHERE) * level.density(step.mean, step.error) + _ANYWHERE * failing
        return math.log(failing + 1e-20) - math.log(passing + 1e-20)

    def _line_odds(self, groups: Sequence[Group], known: Collection[Point]) -> dict[int, float]:
        tried = {index: group for index, group in enumerate(groups) if any(map(self._ledger.judged, group))}
        own = {point for group in tried.values() for point in group}
        step = self._level(point for point in known if point not in own)
        top = step or self._level(groups[-1])
        return {at: self._log_odds(group, step if at == len(groups) - 1 else top) for at, group in tried.items()}

    def ends(self) -> Ends:
        ledger = self._ledger
        baseline, candidate = ledger.space.baseline, ledger.space.candidate
        other = baseline if self.reference == candidate else candidate
        behind = ledger.ends_in_turn()
        fewest, level = ledger.judged(behind[0]), self._level([other])
        enough = fewest >= _MOST_AT_AN_END
        beyond = level.above(self._tolerance) if level else 0.0
        if fewest >= 3 and self._worse(level, 0.005) and (enough or beyond >= 0.95):
            return Ends((self.reference, other))
        if not enough and (fewest < ledger.runs or beyond > 0.025):
            raise Open(behind[0])
        return Ends()

    def fails(self, point: Point, known: Collection[Point] = (), doubt: float = 0.12) -> bool:
        runs = self._ledger.judged(point)
        odds = self._line_odds([[point]], known).get(0, 0.0)
        if odds <= math.log(doubt):
            return False
        if odds >= 3 and self._worse(self._level([point]), 0.02) and (known or runs > 1):
            return True
        if runs < _MOST_ELSEWHERE:
            raise Open(point)
        return self.leans(point)

    def leans(self, point: Point) -> bool:
        return self._worse(self._level([point]), 0.025)

    def sides(self, groups: Sequence[Group], known: Collection[Point]) -> dict[int, bool] | None:
        odds = self._line_odds(groups, known)
        return {at: it > 0 for at, it in odds.items()} if all(abs(it) >= 2.5 for it in odds.values()) else None

    def weigh(self, groups: Sequence[Group], prior: Floats, known: Collection[Point]) -> Posterior:
        odds = np.zeros(len(groups) + 1)
        for index, value in self._line_odds(groups, known).items():
            odds[index] = value
        logs = odds[::-1].cumsum()[::-1]
        mass = np.exp(logs - logs.max()) * prior
        mass /= mass.sum()
        runs = sum(self._ledger.judged(point) for group in groups if self.reference not in group for point in group)
        return Posterior(mass, entropy(mass.cumsum()[:-1]), spent=runs >= 40 + 6 * math.log2(len(groups)))

    def lacking(self, passing: Point, failing: Point) -> list[Point]:
        behind = sorted((failing, passing), key=self._ledger.judged)
        if self._ledger.judged(behind[0]) < 3:
            return behind[:1]
        step = self._between(passing, failing)
        if step and step.above(0) > 0.995 and self.leans(failing) and not self.leans(passing):
            return []
        return [point for point in behind if point != self.reference][:1]

    def _between(self, passing: Point, failing: Point) -> _Level | None:
        if any(point != self.reference and point not in self._contrasts for point in (passing, failing)):
            return None
        low, high = (_mean(self._contrasts.get(point) or [_Contrast(0.0, {})]) for point in (passing, failing))
        return None if passing == failing else self._estimate(high.minus(low), (passing, failing))

    def effect(self, passing: Point, failing: Point) -> Effect | None:
        step = self._between(passing, failing)
        if step is None:
            return None
        middle, margin = self._sign * step.mean, t_quantile(0.975, step.df) * step.error
        return Effect(*(math.exp(min(log, 700.0)) for log in (middle, middle - margin, middle + margin)))

    @property
    def unanchored(self) -> int:
        since = (count for count, (point, _) in enumerate(reversed(self._series)) if point == self.reference)
        return 0 if self._ledger.blocked(self.reference) else next(since, 0)
