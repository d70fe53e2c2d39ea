"""A model as flat tables, since compiled code cannot follow Python's objects.

A field with the name of a table holds the `(first, end)` of the rows that belong to the record.
"""

import hashlib
import math
from collections import Counter, namedtuple
from collections.abc import Sequence
from typing import Any, cast, get_args

import numpy as np

from pyqmap._engine.numba_engine.groves import rounded, starts
from pyqmap._model import (
    CentreLine,
    Forest,
    Frame,
    Grid,
    Link,
    Missing,
    Model,
    Network,
    Side,
    Stage,
    Sum,
    Trunk,
)

PIECE = 255  # a column's thresholds are cut into pieces, so that a rank within one fits a byte
Span = tuple[int, int]


def _record(spans: str = "", integers: str = "", floats: str = "", size: int = 8) -> np.dtype[Any]:
    kinds = (spans, ("i8", 2)), (integers, f"i{size}"), (floats, "f8")
    return np.dtype([(name, kind) for names, kind in kinds for name in names.split()])


DTYPES: dict[str, Any] = {
    "alphas": np.dtype(float),  # of a stage, with its tails' levels, between 0 and 1
    "stages": _record(
        "alphas atoms columns trunks sides frames trends own_atoms",  # the last is of knots
        "n_inputs n_levels first_level first_inner first_high width routes_missing salt "
        "atoms_between_cells inverted is_identity",
        "low high low_atom high_atom "  # the innermost atom at each end, or infinity
        "margin_low margin_high step origin numerator denominator precision",
    ),
    # Between an atom and the next, the continuum's results lie from `after` to that one's `before`.
    "atoms": _record("", "", "value before after crossing"),
    "tails": _record("knots", "", "least_width"),
    "knots": np.dtype(float),  # of the tails, and the warps' values and tables
    # The sums are in the order of `Side.sums`. The terms name kept parts. The continuum's values
    # run from `first` to `last`, and its quantiles from `low` to `high`.
    "sides": _record(
        "sums terms tails warp",  # the last is of knots: the values, and then each table
        "link n_tables",
        "offset factor first last low high least greatest low_limit high_limit low_bend high_bend "
        "scales_from far_factor",
    ),
    "sums": _record("terms", "link", "bias"),
    "terms": _record("", "part kept", "coefficient"),  # the row among the kept parts, or -1
    "parts": _record("groves weights", "trunk", "bias"),  # a forest has the trunk -1
    "columns": _record("thresholds", "input missing"),  # of the splits that agree in both
    "thresholds": np.dtype(float),
    "groves": _record("trees splits leaves pieces", "most_leaves", "unit"),
    "trees": np.dtype(np.int32),  # the number of leaves
    "splits": _record("", "column rank piece first_leaf left right", size=4),
    "leaves": np.dtype(np.int32),
    "pieces": _record("", "column first_rank"),
    "trunks": _record("ramps layers"),
    "ramps": _record("", "input", "centre slope"),
    "layers": _record("weights", "width"),  # a row for each input, and then the biases
    "weights": np.dtype(np.float32),  # a network has its shifts, and then its weights
    "circles": _record("sentinels", "input", "seam period"),  # of the periodic inputs
    "categories": _record("", "input n_labels"),
    "frames": _record(  # a stage has one or none, and an input of -1 is none
        "coded orders sentinels centres",
        "input subtracted far_input transforms is_fraction has_equality",
        "low high floor ceiling sign far stand_in tolerance seam period "
        "step origin numerator denominator precision",
    ),
    "coded": _record("", "", "value code"),
    "orders": _record("", "input", "sign"),
    "sentinels": _record("", "input", "value"),
    "centres": _record("lines", "", "start offset"),
    "lines": _record("points values", "input"),  # both are knots
    "borders": _record("distances", "input", "low high at"),  # the distances are knots
    "trends": _record("tables", "border is_passed_on"),  # knots, in the order of `Trend.tables`
}
Tables = cast(Any, namedtuple("Tables", list(DTYPES)))


class TableBuilder:
    def __init__(self, model: Model) -> None:
        self._rows = {name: [np.empty(0, dtype)] for name, dtype in DTYPES.items()}
        self._sizes = dict.fromkeys(DTYPES, 0)
        self._add("stages", [self._stage(model, index) for index in range(len(model.stages))])
        for index, (circle, frame) in enumerate(zip(model.circles, model.frames, strict=True)):
            if circle:
                sentinels = self._add("sentinels", list(frame.sentinels) if frame else [])
                self._add("circles", [(sentinels, index, circle.seam, circle.period)])
        controls = enumerate(model.controls)
        self._add("categories", [(index, len(own.labels)) for index, own in controls if own.labels])
        for own in model.borders:
            distances = self._add("knots", own.distances)
            self._add("borders", [(distances, own.input, own.low, own.high, own.at)])

    def tables(self) -> list[Any]:
        return [np.concatenate(rows) for rows in self._rows.values()]

    def _add(self, table: str, rows: Any) -> Span:
        self._rows[table].append(np.array(rows, DTYPES[table]))
        self._sizes[table] += len(rows)
        return self._sizes[table] - len(rows), self._sizes[table]

    def _stage(self, model: Model, index: int) -> tuple[Any, ...]:
        stage, n_inputs = model.stages[index], len(model.controls) + index
        # Complex numbers sort by their real part first: here by column, and then by threshold.
        cuts = np.unique(
            np.concatenate([[], *(_cuts(p) for p in stage.parts if type(p) is Forest)])
        )
        kinds, firsts = np.unique(cuts.real.astype(int), return_index=True)
        columns = [
            (self._add("thresholds", thresholds), *divmod(kind, len(Missing)))
            for kind, thresholds in zip(kinds, np.split(cuts.imag, firsts)[1:], strict=True)
        ]
        trunks = stage.trunks
        parts = [
            ((0, 0), self._add("weights", [*p.shift, *p.weight]), trunks.index(p.trunk), 0)
            if isinstance(p, Network)
            else self._forest(p, cuts, firsts)
            for p in stage.parts
        ]
        first_part, _ = self._add("parts", parts)
        trends = [
            (self._add("knots", np.ravel(trend.tables)), position, trend.is_passed_on)
            for position, border in enumerate(model.borders)
            for trend in border.trends
            if trend.stage == index
        ]
        text = f"{model.seed}/{int(model.inverted)}/{stage.target.name}".encode(errors="replace")
        return (
            self._add("alphas", model.all_alphas(stage)),
            self._add("atoms", _atoms(stage)),
            self._add("columns", columns),
            self._add("trunks", list(map(self._trunk, trunks))),
            self._add("sides", [self._side(stage, s, first_part) for s in (stage.sim, stage.data)]),
            self._add("frames", [self._frame(stage, stage.frame, n_inputs)] if stage.frame else []),
            self._add("trends", trends),
            self._add("knots", stage.own.atoms),
            n_inputs,
            *(len(model.alphas), 1 + stage.sim.n_knots[0]),
            *(stage.end_atoms[0], len(stage.atoms) - stage.end_atoms[1]),
            max([0, *(trunk.width for trunk in trunks)]),
            stage.routes_missing,
            int.from_bytes(hashlib.sha256(text).digest()[:8], "little", signed=True),
            stage.atoms_between_cells,
            model.inverted,
            model.is_identity,
            *stage.bounds,
            (-math.inf, *stage.atoms)[stage.end_atoms[0]],
            (*stage.atoms, math.inf)[-1 - stage.end_atoms[1]],
            *stage.margins,
            *_grid(stage.grid),
        )

    def _frame(self, stage: Stage, frame: Frame, n_inputs: int) -> tuple[Any, ...]:
        centres = [(self._lines(own.lines), own.start, own.offset) for own in frame.centres]
        return (
            self._add("coded", frame.coded),
            self._add("orders", list(frame.orders)),
            self._add("sentinels", list(frame.sentinels)),
            self._add("centres", centres),
            n_inputs,
            frame.relative_to if frame.subtracts else -1,
            -1 if frame.far_input is None else frame.far_input,
            *(frame.transforms, frame.is_fraction, 0 in stage.atoms),
            *frame.reach,
            *frame.within,
            *(frame.sign, frame.far or 0, frame.stand_in, frame.tolerance),
            *((frame.circle.seam, frame.circle.period) if frame.circle else (0, 0)),
            *_grid(frame.grid),
        )

    def _lines(self, lines: Sequence[CentreLine]) -> Span:
        return self._add(
            "lines",
            [
                (self._add("knots", own.points), self._add("knots", own.values), own.input)
                for own in lines
            ],
        )

    def _side(self, stage: Stage, side: Side, first_part: int) -> tuple[Any, ...]:
        """A part that several terms name is *kept*: it is evaluated once, for every event."""
        uses = Counter(term.part for total in side.sums() for term in total.terms)
        kept = {part: row for row, part in enumerate(p for p in uses if uses[p] > 1)}

        def sum_row(total: Sum) -> tuple[Any, ...]:
            terms = [(first_part + part, kept.get(part, -1), by) for part, by in total.terms]
            return self._add("terms", terms), get_args(Link).index(total.link), total.bias

        tails = [(tail.knots, tail.least_width) if tail else ((), 0) for tail in side.tails]
        (low, high), ends = stage.support(side), stage.spread_support(side)
        lines = [side.warp.values, *side.warp.tables] if side.warp else []
        return (
            self._add("sums", list(map(sum_row, side.sums()))),
            self._add("terms", [(first_part + part, -1, 1) for part in kept]),
            self._add("tails", [(self._add("knots", knots), least) for knots, least in tails]),
            self._add("knots", np.ravel(lines)),
            *(get_args(Link).index(side.link), len(lines[1:]), side.offset, side.factor),
            *ends,
            *((-math.inf, math.inf) if side.warp else ends),
            *(_grid_end(stage, low, inward=1), _grid_end(stage, high, inward=-1)),
            *(_limit(stage, side.within[0], inward=1), _limit(stage, side.within[1], inward=-1)),
            *side.bends,
            side.scales_from or math.inf,
            side.far_factor,
        )

    def _forest(self, forest: Forest, cuts: Any, firsts: Any) -> tuple[Any, ...]:
        place = cuts.searchsorted(_cuts(forest))
        column = firsts.searchsorted(place, "right") - 1
        rank, left, right = place - firsts[column], forest.left_leaves, forest.right_leaves
        # In preorder a left leaf follows its split, and a right leaf the split's left subtree.
        ends_left = (np.arange(len(left)) + left - 1)[right == 1]
        before = starts(np.bincount(ends_left, minlength=len(left)) + (left == 1))
        n_splits = forest.tree_leaves - 1
        first_leaf = before - before[np.repeat(starts(n_splits), n_splits)]

        (bias, runs), groves = rounded(forest), []
        for trees, own, roundings in runs:
            pieces, piece = np.unique((place - rank % PIECE)[own], return_inverse=True)
            of_piece = firsts.searchsorted(pieces, "right") - 1
            fields = column[own], rank[own], piece, first_leaf[own], left[own], right[own]
            counts = forest.tree_leaves[trees]
            spans = self._add("trees", counts), self._add("splits", np.rec.fromarrays(fields))
            shared = self._add("pieces", np.rec.fromarrays([of_piece, pieces - firsts[of_piece]]))
            for unit, leaves in roundings:
                groves.append((*spans, self._add("leaves", leaves), shared, counts.max(), unit))
        return self._add("groves", groves), (0, 0), -1, bias

    def _trunk(self, trunk: Trunk) -> tuple[Span, Span]:
        layers = [
            (self._add("weights", np.append(weights.T, biases)), len(biases))
            for weights, biases in zip(trunk.weights, trunk.biases, strict=True)
        ]
        ramps = np.rec.fromarrays([trunk.feature, trunk.centre, trunk.slope])
        return self._add("ramps", ramps), self._add("layers", layers)


def _cuts(forest: Forest) -> Any:
    """Each split as `column + threshold * 1j`. A column is an input and its `Missing` rule."""
    column = forest.feature.astype(int) * len(Missing) + forest.missing
    return np.column_stack([column, forest.threshold]).view(complex)[:, 0]


def _atoms(stage: Stage) -> list[tuple[float, ...]]:
    """Rows of "atoms". `before` and `after` are the points of any grid beside an inner atom."""
    if len(stage.atoms) == 1 and not stage.inner_atoms:
        return [(stage.atoms[0], math.inf, -math.inf, stage.atoms[0])]
    rows: list[tuple[float, ...]] = []
    for atom in stage.atoms:
        before = after = atom
        if stage.step and atom in stage.inner_atoms:
            before = min(atom, _grid_end(stage, atom - stage.step / 100, inward=-1))
            after = max(atom, _grid_end(stage, atom + stage.step / 100, inward=1))
        crossing = before / 2 + after / 2 if stage.atoms_between_cells else atom
        if rows:
            before = max(before, rows[-1][0])
        rows.append((atom, before, after, crossing))
    return rows


def _grid(grid: Grid | None) -> tuple[float, ...]:
    """The step, the origin, the step as a ratio, and a mantissa's last bit over its first."""
    if grid is None:
        return 0, 0, 1, 1, 0
    precision = 0.5**grid.mantissa if grid.mantissa else 0
    return grid.step, grid.origin, *_as_ratio(grid.step), precision


def _as_ratio(step: float) -> tuple[float, float]:
    """A step such as 0.1 as 1 / 10, so that three steps make 0.3 and not 0.30000000000000004."""
    for digits in range(16):
        if step < 1e15 and round(step * 10**digits) / 10**digits == step:
            return float(round(step * 10**digits)), 10**digits
    return step, 1


def _limit(stage: Stage, limit: float, inward: int) -> float:
    return limit if stage.step is None else _grid_end(stage, limit, inward)


def _grid_end(stage: Stage, end: float, inward: int) -> float:
    """The outermost value of the grid within a bound or an edge."""
    if stage.step is None or not math.isfinite(steps := (end - stage.origin) / stage.step):
        return math.copysign(np.finfo(float).max, -inward)
    numerator, denominator = _as_ratio(stage.step)
    # An edge read from a float32 column misses the grid by a rounding error.
    k = inward * math.ceil(inward * steps - 1e-3)
    low, high = stage.bounds
    return min(max(stage.origin + float(k) * numerator / denominator, low), high)
