"""The effects that a function may take on, and the edges that have been found so far."""

import math
from collections.abc import Sequence
from copy import copy
from itertools import combinations, product

import numpy as np

from pyqmap._training import constants
from pyqmap._training.additive.effects import Effect
from pyqmap._training.additive.factors import BinnedInput, Edge, Factor, Region, Spline
from pyqmap._training.rows.bins import bin_thresholds, is_continuous
from pyqmap._training.rows.cells import bins_of
from pyqmap._training.rows.sample import StageRows
from pyqmap._training.running.team import side_by_side


def binned_inputs(samples: Sequence[StageRows], max_bins: int) -> list[BinnedInput]:
    """Each input's bins, from all of the samples together.

    A category has a bin for each label. With more than `FEW_LABELS` it has a single bin, and so
    no part in any effect or tree.
    """
    many = {control.feature: control for control in samples[0].many}
    categories = [k for k, own in enumerate(samples[0].controls) if own.labels is not None]
    weights = [np.abs(sample.weights) for sample in samples]
    pooled = np.concatenate(weights)
    max_bins = min(max_bins, max(len(pooled) // constants.ROWS_PER_BIN, 2))
    circles = samples[0].circles

    def binned(feature: int) -> BinnedInput:
        columns = [sample.features[:, feature] for sample in samples]
        both, is_category = np.concatenate(columns), feature in categories
        if is_category:
            labels = np.unique(both)
            thresholds = labels[1:] - 0.5 if len(labels) <= constants.FEW_LABELS else np.empty(0)
        else:
            thresholds = bin_thresholds(both, pooled, max_bins)
        sums, by_side = np.zeros(len(thresholds) + 1), []
        for column, own in zip(columns, weights, strict=True):
            bins = bins_of(thresholds, column).astype(np.intp)
            sums += np.bincount(bins, own * column, len(sums))
            by_side.append(np.bincount(bins, own, len(sums)))
        means = sums / np.sum(by_side, axis=0)
        means = np.clip(means, np.append(-np.inf, thresholds), np.append(thresholds, np.inf))
        period = circles[feature].period if feature in circles else None
        is_ring = period is not None and is_continuous(both)
        kind = period, is_ring, is_category, many.get(feature)
        return BinnedInput(feature, thresholds, means, np.array(by_side), *kind)

    return side_by_side(binned, range(samples[0].features.shape[1]))


class Candidates:
    """The splines, edges and regions from which the functions of one target build their effects.

    A spline has at most `most_splines` basis functions, but never fewer than four.
    """

    def __init__(self, inputs: Sequence[BinnedInput], most_splines: int) -> None:
        self.inputs = inputs
        self.many = [binned.many for binned in inputs if binned.many]
        self.flags: list[Edge] = []  # of the inputs that take two values
        self.curves: dict[int, Spline] = {}  # for main effects, and interactions with a region
        self._pair_factors: dict[int, Spline] = {}  # coarser, for interactions with each other
        self._seams: dict[int, Spline] = {}  # a line in each periodic input, to jump at its seam
        self._regions: dict[tuple[Edge, ...], Region] = {}
        self._effects: dict[Effect, Effect] = {}
        most = max(min(most_splines, constants.MAIN_COEFFICIENTS // max(len(inputs), 1)), 4)
        of_curve, of_pair = min(most, constants.CURVE_SPLINES), min(most, constants.PAIR_SPLINES)
        for binned in inputs:
            feature, bins = binned.feature, len(binned.means)
            if bins == 2:  # a flag is an edge and nothing else
                self.flags.append(Edge(feature, float(binned.thresholds[0])))
            elif bins > 2:
                self.curves[feature] = Spline(
                    binned,
                    of_curve,
                    bins,
                    2 * min(constants.CURVE_SPLINES, constants.MAIN_COEFFICIENTS // len(inputs)),
                    constants.CURVE_PRIORS,
                )
                self._pair_factors[feature] = Spline(
                    binned,
                    of_pair,
                    constants.PAIR_CELLS,
                    constants.PAIR_COARSE_CELLS,
                    constants.PAIR_PRIORS,
                )
                if binned.period:
                    on_line = binned._replace(period=None, is_ring=False)
                    cells, line = constants.PAIR_COARSE_CELLS, constants.CURVE_PRIORS[:1]
                    self._seams[feature] = Spline(on_line, 4, bins, cells, line)
        self.edges = list(self.flags)

    def anew(self) -> "Candidates":
        """A copy without the edges that were found, for another model of the same inputs."""
        other = copy(self)
        other.edges = list(self.flags)
        return other

    def main_effects(self) -> list[Effect]:
        """A curve in each input, and a jump at each seam and on each region."""
        factors: list[Factor] = [*self.curves.values(), *self._seams.values(), *self._all_regions()]
        return list(map(self.effect, factors))

    def interactions(self, active: Sequence[Effect], everywhere: bool) -> list[Effect]:
        """Products of two factors, and each active interaction within a region.

        Unless `everywhere`, a product needs an input that an active effect already reads. Only
        `PAIRED_INPUTS` take part: first those of the `active` effects, in their order.
        """
        used = dict.fromkeys(factor.feature for effect in active for factor in effect.factors)
        allowed = list(used | dict.fromkeys(range(len(self.inputs))))[: constants.PAIRED_INPUTS]
        splines, regions, curves = (
            [factor for factor in factors if factor.feature in allowed]
            for factors in (self._pair_factors.values(), self._all_regions(), self.curves.values())
        )
        products: list[tuple[Factor, ...]] = [
            *combinations(splines, 2),
            *combinations(regions, 2),
            *product(regions, curves),
        ]
        products = [p for p in products if everywhere or any(f.feature in used for f in p)]
        products += [(r, *e.factors) for r in regions for e in active if len(e.factors) == 2]
        distinct = (p for p in products if len({f.feature for f in p}) == len(p))
        return list(dict.fromkeys(self.effect(*factors) for factors in distinct))

    def needed_evidence(self, effect: Effect) -> float:
        """The log Bayes factor that keeps an effect: about the log of how many are tried."""
        needed = len(effect.factors) * math.log(max(len(self.inputs), constants.FEWEST_RIVALS))
        if any(map(self._jumps_at_seam, effect.factors)):
            return max(needed, constants.EDGE_EVIDENCE)
        return needed

    def closed(self, effect: Effect) -> list[Effect]:
        """The effect with a region that ends at a seam replaced by each band that has its edge."""
        for own in effect.factors:
            if isinstance(own, Region) and self._jumps_at_seam(own):
                others = [factor for factor in effect.factors if factor is not own]
                bands = (r for r in self._all_regions() if set(own.edges) < set(r.edges))
                return [self.effect(band, *others) for band in bands]
        return []

    def effect(self, *factors: Factor) -> Effect:
        """The one object for this product: regions first, and then in the order of the inputs."""
        effect = Effect(tuple(sorted(factors, key=lambda f: (isinstance(f, Spline), f.feature))))
        return self._effects.setdefault(effect, effect)

    def region(self, *edges: Edge) -> Region:
        """Of the two regions that these edges make, the one with less of the rows."""
        if edges not in self._regions:
            shares = [0.0, *(self.share_below(edge) for edge in edges), 1.0]
            self._regions[edges] = Region(edges, bool(np.diff(shares)[::2].sum() < 0.5))
        return self._regions[edges]

    def share_below(self, edge: Edge) -> float:
        binned = self.inputs[edge.feature]
        return float(binned.weights[:, binned.means <= edge.threshold].sum() / binned.weights.sum())

    def _jumps_at_seam(self, factor: Factor) -> bool:
        if isinstance(factor, Region):
            return len(factor.edges) == 1 and factor.feature in self._seams
        return factor is self._seams.get(factor.feature)

    def _all_regions(self) -> list[Region]:
        """One side of each edge, and bands: between neighbours, and between mirror images.

        On a periodic input the last edge and the first are neighbours too.
        """
        regions = [self.region(edge) for edge in self.edges]
        for feature in self.curves:
            edges = sorted((e for e in self.edges if e.feature == feature), key=_threshold)
            for (index, low), (other, high) in combinations(enumerate(edges), 2):
                mirrors = abs(low.threshold + high.threshold) < constants.MIRROR * high.threshold
                across_seam = feature in self._seams and other - index == len(edges) - 1
                if mirrors or across_seam or other == index + 1:
                    regions.append(self.region(low, high))
        return regions


def _threshold(edge: Edge) -> float:
    return edge.threshold
