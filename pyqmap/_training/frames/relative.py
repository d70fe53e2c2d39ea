"""Choose how a target is compared with the input that it is relative to.

At fixed inputs, the target, its difference from one of them, and its fraction of the way between
two ends all rank events alike, and so have one true map. They differ in how easy they are to fit.
"""

import math
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._model import Frame, on_atoms
from pyqmap._model.limits import MAX_ATOMS
from pyqmap._training import constants
from pyqmap._training.frames.columns import InputColumn
from pyqmap._training.frames.orderings import Ordering, Pair, pair_of, sentinels_of
from pyqmap._training.frames.rows import codes_beside, plain_frame
from pyqmap._training.ranges.resolve import Resolved
from pyqmap._training.rows.sample import Floats


def relative_frame(
    columns: Sequence[InputColumn],
    resolved: Resolved,
    reference: int,
    orderings: Sequence[Ordering],
) -> Frame:
    """The frame of the last of `columns`, which is relative to the input `reference`."""
    target, pair = columns[-1], pair_of(columns[-1], resolved, columns[reference])
    orders = [own.order for own in orderings]
    on_itself = replace(
        plain_frame(resolved),
        relative_to=reference,
        orders=tuple(sorted(orders, key=lambda order: order.input == reference)),  # the last wins
        sentinels=sentinels_of(columns, [reference, *(order.input for order in orders)]),
        tolerance=min(own.tolerance for own in [pair, *(own.pair for own in orderings)]),
    )
    frame = replace(on_itself, subtracts=True)
    frame = replace(frame, stand_in=_stand_in(frame, target, columns[reference]))
    if not frame.sign:
        return replace(frame, codes=_codes(frame, target, pair, resolved.atoms))

    is_coarse = _is_coarse(frame, pair)
    # An atom that is always equal to the input, such as a total of 0, is one of the difference.
    atoms = [atom for atom in resolved.atoms if atom not in target.sentinels and not is_coarse]
    atoms = [atom for atom in atoms if pair.differences[on_atoms(pair.y, [atom])].any()]
    furthest = frame.sign * float(np.max(frame.sign * pair.y))
    far_atoms = [atom for atom in atoms if on_atoms(np.array([furthest]), [atom])[0]]
    if far_atoms:
        frame = replace(frame, far=far_atoms[0])
    elif not is_coarse:
        frame = _with_far_end(frame, pair, orderings, columns)
    sentinels = [atom for atom in resolved.atoms if atom in target.sentinels]
    has_room = len(sentinels) + 2 <= MAX_ATOMS
    if atoms != far_atoms or not has_room or not _is_easier(frame, pair, is_coarse):
        return on_itself
    codes = list(_codes(frame, target, pair, sentinels))
    for atom in far_atoms:
        codes[resolved.atoms.index(atom)] = frame.sign
    return replace(frame, codes=tuple(codes))


def _with_far_end(
    frame: Frame, pair: Pair, orderings: Sequence[Ordering], columns: Sequence[InputColumn]
) -> Frame:
    """The frame with the target's other end: another input, its bound, or where it stops."""
    for (index, sign), _, _ in orderings:
        if sign != frame.sign and not columns[index].sentinels:
            return replace(frame, far_input=index)
    outwards, bound = frame.sign * pair.y, frame.bounds[frame.sign > 0]
    if _are_pressed(outwards.max() - outwards) and not _are_pressed(frame.sign * bound - outwards):
        return replace(frame, far=frame.sign * float(outwards.max()))
    return replace(frame, far=bound) if math.isfinite(bound) else frame


def _is_coarse(frame: Frame, pair: Pair) -> bool:
    """Whether the target has only a few points of its grid to choose from, as a small count has."""
    if frame.grid is None or frame.grid.mantissa:
        return False
    return bool(np.std(pair.y) < constants.COARSE_STEPS * frame.grid.step)


def _is_easier(frame: Frame, pair: Pair, is_coarse: bool) -> bool:
    """Whether this frame is easier to fit than the target itself.

    It is if the target follows the input closely, or if many events lie at the input or against it.
    On a coarse grid such an end is no harder than any other point.
    """
    distances = frame.sign * pair.differences
    if np.std(distances) < constants.NARROWER * np.std(pair.y):
        return True
    return not is_coarse and _are_pressed(distances)


def _are_pressed(distances: Floats) -> bool:
    if not np.isfinite(distances).all():
        return False
    low, middle = np.quantile(distances, [0.01, 0.5])
    return bool(low <= constants.PRESSED * middle)


def _codes(
    frame: Frame, target: InputColumn, pair: Pair, coded: Sequence[float]
) -> tuple[float | None, ...]:
    values = pair.y if len(pair.y) else target.values
    return codes_beside(
        frame.atoms, coded, float(values[~on_atoms(values, coded)].max(initial=-np.inf))
    )


def _stand_in(frame: Frame, target: InputColumn, reference: InputColumn) -> float:
    """What to subtract where the input is a sentinel: a value that keeps any order."""
    y = target.values
    y = y[target.is_measured(y) & ~reference.is_measured(reference.values)]
    if not len(y):
        y = target.values[target.is_measured(target.values)]
    if not frame.sign:
        return float(np.median(y))
    bound = frame.bounds[frame.sign < 0]
    if math.isfinite(bound):
        return bound
    return float(y.min() - np.ptp(y) if frame.sign > 0 else y.max() + np.ptp(y))
