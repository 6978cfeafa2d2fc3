"""Calibration and the Brier score of each group, with intervals, from a score table's fine bins.

Each bin is taken for its patients, all at their mean score. Every estimate is, to first order, a
sum of each row's *pull*, from which its variance follows, with weights and with repeat visits.
"""

from dataclasses import dataclass

from polars_fair.formats.packed import BUCKETS, Records
from polars_fair.lazy.arrays import Numbers, np
from polars_fair.stats.score_design import design_from, ratio

# Newton's method has converged when a step is below the first number. It is given the second many.
_CONVERGED, _MOST_STEPS = 1e-9, 40
# No step moves a coefficient by more than this, so that a poor start cannot overshoot.
_LONGEST_STEP = 2.0


@dataclass(frozen=True)
class Estimate:
    """One measure of each group. NaN stands for a value that cannot be had.

    Attributes:
        value: The estimates.
        variance: Their variances if every row were another patient.
        effect: The factor by which repeat visits raise those.
        freedom: The degrees of freedom of that factor.
        case_pull: How far one unit of a case's weight typically moves the estimate.
    """

    value: Numbers
    variance: Numbers
    effect: Numbers
    freedom: Numbers
    case_pull: Numbers


@dataclass(frozen=True)
class Bins:
    """The fine bins of some groups. Arrays of two rows have the negatives, and then the positives.

    Attributes:
        group: Each bin's group.
        groups: How many groups there are.
        mass: The people, or their weight.
        squares: The squared weights.
        total: The sums of the scores.
        coarse: With clusters, the number of the coarse bin that each bin is in.
        buckets: With clusters, each group's records, whose first measure is the mass and whose
            second is the squared weight.
    """

    group: Numbers
    groups: int
    mass: Numbers
    squares: Numbers
    total: Numbers
    coarse: Numbers = None
    buckets: Records | None = None

    def summed(self, values: Numbers) -> Numbers:
        """The sum of each group's values, over both classes if there are two."""
        return np.bincount(self.group, values.sum(0) if values.ndim > 1 else values, self.groups)

    @property
    def score(self) -> Numbers:
        """Each bin's mean score."""
        return ratio(self.total.sum(0), self.mass.sum(0))

    def brier(self) -> Estimate:
        """The mean squared error."""
        errors = (_outcomes() - ratio(self.total, self.mass)) ** 2
        whole = self.summed(self.mass)
        value = ratio(self.summed(self.mass * errors), whole, np.nan)
        pull = (errors - value[self.group]) / whole[self.group]
        return self._estimate(value, pull, self.score)

    def observed_share(self) -> Estimate:
        """The share with the outcome, whose variance is that given the scores."""
        whole, events = self.summed(self.mass), self.summed(self.mass[1])
        expected = (self.score * ratio(events, self.summed(self.total))[self.group]).clip(0, 1)
        pull = (_outcomes() - expected) / whole[self.group]
        return self._estimate(ratio(events, whole, np.nan), pull, expected)

    def intercept(self) -> Estimate:
        """The shift in log-odds that makes the scores add up to the events."""
        odds, mass = self._log_odds()
        shift, step = np.zeros(self.groups), np.zeros(self.groups)
        for _ in range(_MOST_STEPS):
            risk = _risk(odds + shift[self.group])
            information = self.summed(mass.sum(0) * risk * (1 - risk))
            step = ratio(self.summed(mass[1] - mass.sum(0) * risk), information)
            shift += step.clip(-_LONGEST_STEP, _LONGEST_STEP)
            if np.all(np.abs(step) < _CONVERGED):
                break
        fitted = (np.abs(step) < _CONVERGED) & self._has_both(mass)
        pull = (_outcomes() - risk) * ratio(1.0, information)[self.group] * (mass.sum(0) > 0)
        return self._estimate(np.where(fitted, shift, np.nan), pull, risk)

    def slope(self) -> Estimate:
        """The coefficient of the scores' log-odds, in a logistic regression of the outcome."""
        odds, mass = self._log_odds()
        people, whole = mass.sum(0), self.summed(mass)
        odds = odds - ratio(self.summed(people * odds), whole)[self.group]
        share = ratio(self.summed(mass[1]), whole).clip(1e-9, 1 - 1e-9)
        level, slope = np.log(share / (1 - share)), np.zeros(self.groups)
        usable = self._has_both(mass)
        for _ in range(_MOST_STEPS):
            risk = _risk(level[self.group] + slope[self.group] * odds)
            noise, residual = people * risk * (1 - risk), mass[1] - people * risk
            centre = ratio(self.summed(noise * odds), self.summed(noise))
            offset = odds - centre[self.group]
            information = self.summed(noise * offset**2)
            usable &= information > 1e-9 * whole
            step = ratio(self.summed(residual * offset), information) * usable
            shift = (ratio(self.summed(residual), self.summed(noise)) - step * centre) * usable
            size = np.maximum(np.abs(step), np.abs(shift))
            damping = _LONGEST_STEP / np.maximum(size, _LONGEST_STEP)
            level, slope = level + shift * damping, slope + step * damping
            if np.all(size < _CONVERGED):
                break
        pull = (_outcomes() - risk) * offset * ratio(1.0, information)[self.group] * (people > 0)
        value = np.where(usable & (size < _CONVERGED), slope, np.nan)
        # Without weights this is Wald's variance, as a regression program gives it.
        return self._estimate(
            value, pull, risk, only_expected=np.array_equal(self.mass, self.squares)
        )

    def _log_odds(self) -> tuple[Numbers, Numbers]:
        """Each bin's log-odds, and the masses without the scores of 0 and 1, which have none."""
        inside = (self.score > 0) & (self.score < 1)
        score = np.where(inside, self.score, 0.5)
        return np.log(score / (1 - score)), self.mass * inside

    def _has_both(self, mass: Numbers) -> Numbers:
        return (self.summed(mass[0]) > 0) & (self.summed(mass[1]) > 0)

    def _estimate(
        self, value: Numbers, pull: Numbers, risk: Numbers, *, only_expected: bool = False
    ) -> Estimate:
        """Add the variance: the larger of the one observed, and the one expected at some risks.

        The observed one alone is too small just when few of the costly outcomes have occurred.
        """
        pull = np.nan_to_num(pull)
        # A fit that has no solution has an endless pull.
        with np.errstate(over="ignore", invalid="ignore"):
            spread = risk * (1 - risk) * (pull[1] - pull[0]) ** 2
            expected = self.summed(self.squares.sum(0) * spread)
            observed = self.summed(self.squares * pull**2)
            of_cases = self.summed(self.mass[1] * pull[1] ** 2)
        variance = expected if only_expected else np.maximum(expected, observed)
        case_pull = ratio(of_cases, self.summed(self.mass[1])) ** 0.5
        return Estimate(value, variance, *self._design(pull), case_pull)

    def _design(self, pull: Numbers) -> tuple[Numbers, Numbers]:
        """The design effect and its degrees of freedom, from the mean pull in each coarse bin."""
        if self.buckets is None:
            return np.ones(self.groups), np.full(self.groups, 1e9)
        state, bucket = np.divmod(self.buckets.position, BUCKETS)
        kept = state >= 2
        owner, state, bucket = self.buckets.owner[kept], state[kept] - 2, bucket[kept]
        mass, squares = (values[kept] for values in self.buckets.values.values())
        states = 2 * int(max(self.coarse.max(initial=0), state.max(initial=0) // 2)) + 2
        cell = (self.group * states + 2 * self.coarse + _outcomes()).ravel()
        pulls, masses = (
            np.bincount(cell, v.ravel(), self.groups * states)
            for v in (self.mass * pull, self.mass)
        )
        mean = ratio(pulls, masses)[owner * states + state]
        influence = np.bincount(owner * BUCKETS + bucket, mass * mean, self.groups * BUCKETS)
        by_class = owner * 2 + state % 2
        classes = np.bincount(by_class * BUCKETS + bucket, mass, self.groups * 2 * BUCKETS)
        influence = influence.reshape(-1, BUCKETS)
        design = design_from(
            influence - influence.mean(1, keepdims=True),
            np.bincount(owner, squares * mean**2, self.groups),
            classes.reshape(-1, 2, BUCKETS),
            np.bincount(by_class, squares, self.groups * 2).reshape(-1, 2),
        )
        return design["effect"].to_numpy(), design["freedom"].to_numpy()


def _risk(log_odds: Numbers) -> Numbers:
    return 1 / (1 + np.exp(-log_odds.clip(-500, 500)))


def _outcomes() -> Numbers:
    """The outcome of each class, in a shape that pairs with an array of two rows."""
    return np.array([[0], [1]])
