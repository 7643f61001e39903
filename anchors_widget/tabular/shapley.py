"""Each feature's contribution to a prediction, as a Shapley value.

We compare the explained row with the rows that got another prediction, and estimate the Shapley
values by permutation sampling. Each random order of the features starts from one of those rows, and
replaces its values with the explained row's, one feature group at a time. The change in the score
at each step is one sample of that group's contribution. To reduce the variance, we pair each order
with its reverse, and use the starting values as control variates.

The first round of orders scores every step. Later rounds score only the steps of the groups that
are still in doubt, until the top reasons are settled or the rows are used up.
"""

from collections.abc import Callable, Hashable, Mapping, Sequence
from typing import Any, NamedTuple, cast

import numpy as np
import pandas as pd
from scipy.special import stdtrit

from anchors_widget._utils.privacy import MIN_ROWS, is_common
from anchors_widget._utils.types import Array, Floats, Ints, Series, Task
from anchors_widget._utils.validation import brief
from anchors_widget.model.predictions import Inputs, Predictions
from anchors_widget.model.run import Run
from anchors_widget.model.scores import DecisionScores
from anchors_widget.results.reasons import Reason, Reasons
from anchors_widget.sampling import INSTANCE, SourceRows
from anchors_widget.tabular.background import TableBackground
from anchors_widget.tabular.data.dataset import BinnedInstance, Dataset, FeatureGroup
from anchors_widget.tabular.data.ordered import OrderedColumn
from anchors_widget.tabular.row_space import RowSpace

_STAGE = "weighing reasons"
# The most rows to send without a budget, and the same for a model that needs a call for each row.
_ROWS, _ROWS_ALONE = 3000, 700
_ROUNDS = (0.25, 0.25, 0.35, 1.0)  # Each round's share of the rows that are left.
# The pairs of orders for one group. Without a budget, a very wide table exceeds `_ROWS` for this.
_FEWEST_PAIRS, _MOST_PAIRS = 3, 512
# The second round weighs at most this many groups, and later ones fewer. Each gets this many rows.
_SCREENED, _ROWS_A_GROUP = 32, 10
_APART_IF_THRIFTY = 2  # The settled groups that keep a step of their own under a small budget.
# With this many pairs for each feature, its bins are control variates as well as its value.
_PAIRS_FOR_BINS = 64
# A contribution is clear if it exceeds this many standard errors and this share of the largest.
_CLEAR_Z, _NEGLIGIBLE = 3.0, 0.01
# A group is settled this many standard errors from the line under the top reasons. We also aim for
# an error below the first share of the largest contribution, and go on while it exceeds the second.
_SETTLED_Z, _PRECISE, _IMPRECISE = 2.5, 0.015, 0.025
_URGENT = 0.1  # A round leaves out groups whose excess error is below this share of the largest.
# A few orders can miss a rare, large gain. So we allow for one more gain, of this share of the
# largest contribution, and of up to this much more if the surrogate relies on the group.
_UNSEEN, _UNSEEN_IF_HINTED = 0.1, 0.5
# A gain below this share of the row's distance from the compared rows is rounding error.
_ROUNDING = 1e-5
_REFERENCE_ROWS, _BASELINE_ROWS = 64, 192
_CELLS_AT_ONCE = 10_000_000


class _Estimate(NamedTuple):
    """An estimate and its standard error."""

    mean: float
    error: float


class Comparison:
    """The real rows that every row with one label is compared with. Orders start from the first."""

    def __init__(self, background: TableBackground, label: Any) -> None:
        self.dataset, self._prior = background.dataset, background.prior(label)
        self.rows = background.rows[background.labels != label]
        self.is_all = not is_common(len(self.rows))  # The mean of so few rows would not be private.
        self.rows = background.rows if self.is_all else self.rows
        # In a long table, the compared rows are themselves a sample.
        self._unscored = 1 - len(background.rows) / len(background.all_rows)
        self._starts = self.rows[:_MOST_PAIRS]
        coded = [_cell_codes(cells.iloc[self._starts]) for cells in self.dataset.table.columns]
        self._code_of, codes = zip(*coded, strict=True)
        self._codes = np.array(codes)
        self._controls = [self._controls_of(index) for index in range(len(self.dataset.columns))]

    def cell_hashes(self, row: Sequence[Any], starts: Ints) -> Array:
        """Hash the cells of some starting rows, by column. A cell equal to the row's own gets 0."""
        own = [
            codes.get((type(cell), cell), -1) if pd.api.types.is_scalar(cell) else -1
            for codes, cell in zip(self._code_of, row, strict=True)
        ]
        codes = self._codes[:, starts]
        cells = 1 + codes + _MOST_PAIRS * np.arange(len(codes))[:, None]
        hashes = pd.util.hash_array(cells.ravel()).reshape(cells.shape)
        return np.where(codes == np.array(own)[:, None], np.uint64(0), hashes)

    def guesses(self, row: BinnedInstance) -> Floats:
        """Return each group's contribution to the surrogate, which costs no call to the model."""
        by_feature = np.zeros(len(row.binned))
        for index, own in enumerate(row.binned if self._prior else ()):
            weights, shares = self._weights(index), self._controls[index].bin_shares
            by_feature[index] = weights[own.parents[own.bin]] - weights @ shares
        return np.array([by_feature[each.features].sum() for each in self.dataset.feature_groups])

    def estimate(self, group: FeatureGroup, starts: Ints, gains: Floats) -> _Estimate:
        """Estimate a group's contribution from its gains, using control variates.

        A step's gain depends mostly on the value that it replaces. So we regress the gains on how
        the starting values differ from those of all compared rows. This removes most of the noise,
        and all of it for a linear model.
        """
        if not np.ptp(gains):
            return _Estimate(float(gains[0]), 0.0)
        controls = []
        for feature in group.features:
            centred, bins, shares = self._controls[feature]
            controls += [each[starts] for each in centred]
            if len(gains) >= _PAIRS_FOR_BINS * len(group.features):
                coarse = self.dataset.columns[feature].coarse
                seen, expected = coarse[bins[starts]], np.bincount(coarse, shares)
                controls += [(seen == each) - expected[each] for each in np.unique(seen)[1:]]
        design = np.column_stack([np.ones(len(gains)), *controls[: len(gains) // 3]])
        inverse = np.linalg.pinv(design, 1e-10)
        residuals = gains - design @ (inverse @ gains)
        degrees_of_freedom = max(len(gains) - design.shape[1], 1)
        error = np.hypot.reduce(residuals) * np.sqrt(inverse[0] @ inverse[0] / degrees_of_freedom)
        error = np.hypot(error, _deviation(gains) * np.sqrt(self._unscored / len(self.rows)))
        return _Estimate(float(inverse[0] @ gains), float(error))

    def _weights(self, feature: int) -> Floats:
        size = len(self.dataset.columns[feature].binning.mass)
        return self._prior.of_feature(feature) if self._prior else np.zeros(size)

    def _controls_of(self, feature: int) -> "_Controls":
        column, weights = self.dataset.columns[feature], self._weights(feature)
        bins = column.bins(self.rows)
        numbers = [weights[bins] - weights[bins].mean()]
        if isinstance(column, OrderedColumn) and (finite := column.is_finite(self.rows)).any():
            values = np.where(finite, column.keys[self.rows], 0).astype(float)
            values /= np.abs(values).max() or 1  # Rescale, so that no square overflows.
            numbers.insert(0, (values - values[finite].mean()) * finite)
        centred = [each[:_MOST_PAIRS] / each.std() for each in numbers if np.ptp(each)]
        shares = np.bincount(bins, minlength=len(weights)) / len(bins)
        return _Controls(centred, bins[:_MOST_PAIRS].copy(), shares)


class _Controls(NamedTuple):
    """One feature in the starting rows, beside its distribution in all compared rows."""

    centred: list[Floats]  # its value, and its weight in the surrogate
    bins: Ints
    bin_shares: Floats


def find_reasons(
    space: RowSpace,
    reader: DecisionScores,
    comparison_for: Callable[[Any], Comparison],
    run: Run,
    n: int,
    rng: np.random.Generator,
) -> Task[Reasons]:
    """Estimate every feature group's contribution to one row's prediction."""
    groups, known = space.dataset.feature_groups, cast(Predictions, run.known)
    budget = run.meter.budget
    is_thrifty = bool(budget and budget < _ROWS) or known.depends_on_batch
    first = _reference_inputs(space, 0 if is_thrifty else _REFERENCE_ROWS)
    said = yield from run.predict_instance(first[:1] if reader.method else first, _STAGE)
    label, own_outputs = said.labels[0], said.outputs
    if reader.method:
        own_outputs = yield from run.outputs_for(reader, first, _STAGE)
    compared = comparison_for(label)
    left = min(budget or _ROWS, _ROWS_ALONE if known.depends_on_batch else _ROWS)
    # We count the most that the checks can cost, so that the result never depends on earlier calls.
    left -= len(first) + len(known.inputs) + 4

    sampled, starts_used = _Gains(compared, space.binned_row), 0
    # The first round takes up to half of a budget, at two rows for each group and pair of orders.
    # If that is too little for every group, the surrogate chooses among them.
    affordable = max(left // (2 * 2 * _FEWEST_PAIRS) - 2, 1) if budget else len(groups)
    weighed: Ints = np.argsort(-sampled.guesses, kind="stable")[:affordable]
    for number, share in enumerate(_ROUNDS):
        rows, n_whole = int(left * share), 0
        if number:
            weighed = sampled.in_doubt(n, wants_precision=number == 1 and not is_thrifty)
            weighed = weighed[: min(_SCREENED // number**2, rows // _ROWS_A_GROUP)]
        else:
            rows = max(rows, 2 * _FEWEST_PAIRS * (len(weighed) + 2))
            n_whole = min(len(compared.rows), MIN_ROWS if is_thrifty else _BASELINE_ROWS)
        if not len(weighed) or starts_used == _MOST_PAIRS:
            break
        # Groups that move as one player save rows, but blur interactions, so the strongest do not.
        strongest = sampled.strongest()[: _APART_IF_THRIFTY if is_thrifty else 2 * _SCREENED]
        players = [groups[index].positions for index in dict.fromkeys([*weighed, *strongest])]
        pairs = min(rows // len(weighed), _MOST_PAIRS - starts_used)
        starts = (starts_used + np.arange(pairs)) % len(compared.rows)
        orders = _Orders(space, compared, players, starts, rng)
        inputs = orders.choose(len(weighed), rows, n_whole, known.noise is None)
        if not len(inputs):
            break
        outputs = yield from run.outputs_for(reader, inputs, _STAGE)
        if not number:
            reference = np.concatenate([own_outputs, outputs]) if is_thrifty else own_outputs
        scores, direction = reader.toward(outputs, label, reference)
        gains, firsts, own = orders.read(scores)
        if not number:
            own_score, gap = own, float(np.median(np.abs(own - firsts)))
            unscored = max(1 / len(firsts) - 1 / len(compared.rows), 0)
            baseline = _Estimate(firsts.mean(), _deviation(firsts) * np.sqrt(unscored))
        gains[:, np.abs(gains).max(axis=0) <= _ROUNDING * gap] = 0
        sampled.add(weighed, starts[: len(gains)], gains)
        left, starts_used = left - len(inputs), starts_used + len(gains)
        left = left if budget or number else max(left, _ROWS // 4)  # for a very wide table

    baseline, *estimates = _adding_up_to(own_score, [baseline, *sampled.estimates(gap)])
    least = max(_NEGLIGIBLE * max(abs(each.mean) for each in estimates), 1e-12)
    # A small sample leaves wide errors. We would rather list a likely reason than skip to a smaller
    # one. Only a random model can give a contribution to a column that it does not read.
    least_z, tail = (2, 0.975) if is_thrifty and known.noise is None else (_CLEAR_Z, 0.995)
    features = []
    for group, count, (effect, error) in zip(groups, sampled.counts, estimates, strict=True):
        # An error from a few pairs is itself uncertain, which Student's t allows for.
        z = max(least_z, stdtrit(count - 1, tail)) if count > 1 else np.inf
        is_clear = bool(abs(effect) / z > error and abs(effect) > least)
        value, *shares = _value(space, group)
        features.append(Reason(group.name, value, effect, error, is_clear, *shares))
    return Reasons(
        prediction=known.decoder.prediction(label),
        outcome=known.decoder.outcome(label),
        model_score=reader.model_score(reference, label),
        unit=reader.unit,
        direction=direction,
        features=tuple(sorted(features, key=lambda each: -each.effect)),
        n=n,
        orders=2 * int(sampled.counts.max()),
        baseline=baseline.mean if is_common(len(compared.rows)) else None,
        compared_with_all=compared.is_all,
    )


class _Gains:
    """The gains that have been sampled for each group, and the estimates that they give."""

    def __init__(self, compared: Comparison, row: BinnedInstance) -> None:
        self._compared, self.guesses = compared, compared.guesses(row)
        self._samples: dict[int, tuple[Ints, Floats]] = {}  # the starts, and their gains
        self.counts = np.zeros(len(self.guesses), dtype=int)
        self._means, self._errors = np.zeros((2, len(self.guesses)))

    def add(self, weighed: Ints, starts: Ints, gains: Floats) -> None:
        """Add one round's gains, which have a column for each of the `weighed` groups."""
        self.counts[weighed] += len(starts)
        for index, new in zip(weighed.tolist(), gains.T, strict=True):
            taken, known = self._samples.get(index, (starts[:0], new[:0]))
            self._samples[index] = both = np.append(taken, starts), np.append(known, new)
            group = self._compared.dataset.feature_groups[index]
            self._means[index], self._errors[index] = self._compared.estimate(group, *both)

    def strongest(self) -> Ints:
        """Return the groups that have been weighed, from the largest contribution down."""
        weighed = np.flatnonzero(self.counts)
        return weighed[np.argsort(-np.abs(self._means[weighed]), kind="stable")]

    def estimates(self, gap: float) -> list[_Estimate]:
        """Groups that were never weighed share the row's `gap` to the compared rows as an error."""
        unknown = gap / np.sqrt(np.sum(self.counts == 0) or 1)
        return list(map(_Estimate, self._means, np.where(self.counts, self._errors, unknown)))

    def in_doubt(self, n: int, wants_precision: bool) -> Ints:
        """Return the groups that need more orders, the most urgent first.

        These may lie on either side of the line between the top `n` and the rest. Imprecise groups
        count too if `wants_precision`, and very imprecise ones if no others are left.
        """
        means, errors, counts = self._means, self._errors, self.counts.clip(1)
        largest = np.abs(means).max() or 1
        line = np.sort(np.append(means, [0, 0]))[::-1][min(n, len(means)) - 1 :][:2].mean()
        line = max(line, _NEGLIGIBLE * largest)
        hints = np.abs(self.guesses) / (np.abs(self.guesses).max() or 1)
        doubts = errors + largest * (_UNSEEN + _UNSEEN_IF_HINTED * hints) / counts
        # The error that each group can afford. A listed group must also be clear of zero.
        enough = np.abs(means - line) / _SETTLED_Z
        is_listed = (means > line) | (means < -max(line, largest / 4))  # for, or strongly against
        enough = np.where(is_listed, np.minimum(enough, np.abs(means) / (_CLEAR_Z + 1)), enough)
        excess = doubts - enough.clip(_NEGLIGIBLE * largest)
        if wants_precision or excess.max() <= 0:
            # By the rule of three, a share of 3 / count of the starts may be unlike any seen.
            unseen = np.abs(means) * 3 / counts * (errors > _ROUNDING * largest)
            precise = (_PRECISE if wants_precision else _IMPRECISE) * largest
            excess = np.maximum(excess, np.maximum(doubts, unseen) - precise)
        urgent = np.flatnonzero(excess > max(_URGENT * excess.max(), 0))
        return urgent[np.argsort(-excess[urgent], kind="stable")]


def codes_by_group(dataset: Dataset, codes: Any) -> dict[Hashable, Hashable]:
    """Validate `codes`. A group needs no entry of its own if its columns all have the same code."""
    if codes is None:
        return {group.name: group.name for group in dataset.feature_groups}
    codes = codes.to_dict() if isinstance(codes, pd.Series) else codes
    if not isinstance(codes, Mapping) or not all(
        pd.api.types.is_scalar(code) and pd.notna(code) for code in codes.values()
    ):
        raise TypeError(
            f"codes must be a dict from features to texts or numbers; got {brief(codes)}."
        )
    found = {}
    for group in dataset.feature_groups:
        of_columns = {codes.get(dataset.table.names[position]) for position in group.positions}
        found[group.name] = codes.get(group.name, None if len(of_columns) > 1 else of_columns.pop())
    if lacking := [name for name, code in found.items() if code is None]:
        raise ValueError(
            f"codes must have a code for every feature or group; it lacks {brief(lacking)}."
        )
    return found


def _reference_inputs(space: RowSpace, count: int) -> Inputs:
    """Return the explained row, followed by evenly spaced rows of the data.

    These rows set the scale of the scores, so they must not depend on the seed.
    """
    rows = np.unique(np.linspace(0, space.dataset.table.size - 1, count).astype(int))
    source_rows = space.dataset.whole_rows(rows)
    valid = source_rows[:, space.are_valid(source_rows)]
    return Inputs(space.build, np.hstack([space.instance(), valid]))


def _cell_codes(cells: Series) -> tuple[dict[Any, int], Ints]:
    """Number the cells so that only interchangeable ones are equal. Also return the numbering."""
    code_of, codes = dict[Any, int](), np.arange(len(cells))
    # Missing values come in several kinds, and other objects may not be comparable.
    for place, (cell, is_missing) in enumerate(zip(cells.tolist(), cells.isna(), strict=True)):
        if not is_missing and pd.api.types.is_scalar(cell):
            codes[place] = code_of.setdefault((type(cell), cell), place)
    return code_of, codes


def _adding_up_to(total: float, terms: list[_Estimate]) -> list[_Estimate]:
    """Adjust the baseline, which comes first, and the contributions to add up to a total.

    The terms share the difference in proportion to their variances, so a term with no error is
    unchanged. Any part that their errors cannot explain goes to the baseline. This happens, for
    example, with rare values that no order started from.
    """
    means, errors = np.array(terms).T
    gap, error = total - means.sum(), np.hypot.reduce(errors)
    shared = np.clip(gap, -_CLEAR_Z * error, _CLEAR_Z * error)
    means += shared * (errors / (error or 1)) ** 2
    means[0] += gap - shared
    return list(map(_Estimate, means.tolist(), errors.tolist()))


def _deviation(values: Floats) -> float:
    """Compute the standard deviation without squaring, which could overflow."""
    return float(np.hypot.reduce(values - values.mean()) / np.sqrt(len(values)))


def _value(space: RowSpace, group: FeatureGroup) -> tuple[Any, ...]:
    """Return the row's value and, if it has an order, the shares of the data below and above it."""
    if not (column := space.dataset.only_feature(group)):
        values = tuple(space.binned_row.row[position] for position in group.positions)
        return (values if len(values) > 1 else values[0],)
    own, size = space.binned_row.binned[group.features[0]], int(column.counts.sum())
    if column.kind == "category" or own.key is None or not size:
        return (own.value,)
    sides = (column.distinct < own.key, column.distinct > own.key)
    return own.value, *(int(column.counts[side].sum()) / size for side in sides)


class _Orders:
    """Random orders of the players, and the rows along them, which are built on demand.

    A player is a list of column positions that change in one step. Any columns that are not listed
    form one more player. A point is one row along one order, and is numbered
    `order * (n_players + 1) + steps_taken`.
    """

    def __init__(
        self,
        space: RowSpace,
        compared: Comparison,
        players: list[list[int]],
        starts: Ints,
        rng: np.random.Generator,
    ) -> None:
        rest = sorted(set(range(space.n_parts)).difference(*players))
        players = [*players, rest] if rest else players
        self._space, self._width, self._rows = space, len(players), compared.rows
        self._starts = compared.rows[starts].astype(np.int32)
        forth = rng.permuted(np.tile(np.arange(self._width), (len(starts), 1)), axis=1)
        # For each order and player: the step at which it moves, and a hash of what it replaces.
        self._steps = np.stack([forth, self._width - 1 - forth], axis=1).reshape(-1, self._width)
        cells = compared.cell_hashes(space.binned_row.row, starts)
        self._hashes = np.array([cells[each].sum(axis=0) for each in players]).T.repeat(2, axis=0)
        self._moves = self._hashes > 0
        self._player_of = np.empty(space.n_parts, dtype=int)
        for player, positions in enumerate(players):
            self._player_of[positions] = player
        if space.checks_validity:
            self._postpone_invalid_steps()

    def choose(self, n_asked: int, rows: int, n_whole: int, is_deterministic: bool) -> Inputs:
        """Return the rows on both sides of the first players' steps, for the pairs that fit.

        With `n_whole`, we also score both ends of each order, and that many compared rows. Equal
        rows are sent once. For a random model that holds only within an order, so that the gains
        include its noise.
        """
        self._n_asked, orders = n_asked, np.arange(len(self._steps))[:, None]
        is_needed = np.zeros((len(orders), self._width + 1), dtype=bool)
        keys = np.zeros(is_needed.shape, dtype=np.uint64)  # the hashes of the steps still to come
        np.add.at(keys, (orders, self._steps), self._hashes)
        keys = keys[:, ::-1].cumsum(axis=1)[:, ::-1] + orders.astype(np.uint64) * (
            not is_deterministic
        )
        order, player = np.nonzero(self._moves[:, :n_asked])
        steps = self._steps[order, player]
        is_needed[order, steps] = is_needed[order, steps + 1] = True
        is_needed[:, [0, -1]] |= n_whole > 0
        needed = np.flatnonzero(is_needed)
        places = pd.factorize(keys.ravel()[needed])[0]
        points = needed[np.unique(places, return_index=True)[1]]
        pair_size = 2 * (self._width + 1)
        self._n_pairs = int(points[rows] // pair_size if len(points) > rows else len(self._starts))
        points = points[points < self._n_pairs * pair_size]
        self._places = np.zeros(keys.shape, dtype=int)  # of each point among the rows
        self._places.flat[needed] = places
        self._places = self._places[: 2 * self._n_pairs]
        # A compared row that no order starts from is numbered with a negative point.
        whole = np.arange(self._n_pairs, n_whole)
        self._whole = np.append(self._places[::2, 0], len(points) + np.arange(len(whole)))
        return Inputs(self._build, np.append(points, -1 - whole))

    def read(self, scores: Floats) -> tuple[Floats, Floats, float]:
        """Return the gains by pair and asked player, the compared rows' scores, and the row's."""
        along, used = scores[self._places], slice(len(self._places))
        shares = np.diff(along, axis=1) / self._movers()[used].clip(1)
        gains = np.take_along_axis(shares, self._steps[used], axis=1) * self._moves[used]
        by_pair = gains[:, : self._n_asked].reshape(self._n_pairs, 2, -1).mean(axis=1)
        return by_pair, scores[self._whole[: len(self._rows)]], float(along[:, -1].mean())

    def _build(self, points: Ints) -> Any:
        whole = self._space.dataset.whole_rows(self._rows[-1 - points[points < 0]])
        return self._space.build(np.hstack([self._source_rows(points[points >= 0]), whole]))

    def _postpone_invalid_steps(self) -> None:
        """Rearrange the orders until `valid` accepts every row along them.

        A player whose step is rejected moves to the end of its order. Players that only block each
        other take the last step together. So a column that `valid` does not read always has a step
        of its own, and is never credited with another column's gain.
        """
        rejected_at = np.full(self._steps.shape, -1)
        valid_up_to = np.zeros(len(self._steps), dtype=int)  # The valid steps in each order.
        while (valid_up_to < self._width).any():
            points = self._points()
            orders, taken = np.divmod(points, self._width + 1)
            points = points[taken > valid_up_to[orders]]
            chunks = np.array_split(points, 1 + len(points) * self._space.n_parts // _CELLS_AT_ONCE)
            is_valid = np.concatenate([self._space.are_valid(self._source_rows(c)) for c in chunks])
            orders, taken = np.divmod(points[~is_valid], self._width + 1)
            orders, first = np.unique(orders, return_index=True)
            valid_up_to[:] = self._width
            for order, step in zip(orders, taken[first] - 1, strict=True):
                steps = self._steps[order]
                player = np.argmax(steps == step)
                if rejected_at[order, player] == step:  # All the others were rejected here too.
                    steps[steps > step] = step
                else:
                    steps[steps > step] -= 1
                    steps[player] = self._width - 1
                    rejected_at[order, player] = valid_up_to[order] = step

    def _movers(self) -> Ints:
        """Count the players that change the row, for each order and step."""
        movers = np.zeros(self._steps.shape, dtype=int)
        np.add.at(movers, (np.arange(len(movers))[:, None], self._steps), self._moves)
        return movers

    def _points(self) -> Ints:
        """Return each order's start, and each step that changes the row."""
        return np.flatnonzero(np.insert(self._movers(), 0, 1, axis=1))

    def _source_rows(self, points: Ints) -> SourceRows:
        orders, taken = np.divmod(points, self._width + 1)
        is_own = self._steps[orders] < taken[:, None]
        return np.where(is_own.T[self._player_of], INSTANCE, self._starts[orders // 2])
