"""Read a fitted map's quantiles along one input, for events that keep all else as it is."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from pyqmap._model import Model, Stage, on_atoms
from pyqmap._training.fitted import StageQuantiles
from pyqmap._training.rows.sample import Floats, Table, draws

_LEVELS = 0.16, 0.5, 0.84


class Paths:
    """Some events, each moved to each of some `places`, `[side, place]`, along one input."""

    def __init__(self, model: Model, along: int, places: Floats, events: Table) -> None:
        rows = np.column_stack([events.columns[name] for name in model.inputs]).astype(float)
        # [side, event, place, input]
        self.inputs = np.tile(rows[None, :, None], (2, 1, places.shape[1], 1))
        self.inputs[..., along] = places[:, None]
        self._ids = events.ids

    def set_target(self, stage: Stage, index: int, quantiles: Floats, follows: bool) -> None:
        """Give each event one of the target's `quantiles`, unless it is on an atom.

        It keeps that rank all the way if the target `follows`, and else its value at the end.
        """
        ranks = (len(_LEVELS) * draws(self._ids, 4, index)).astype(int)
        values = np.take_along_axis(quantiles, ranks[None, :, None, None], axis=3)[..., 0]
        own = self.inputs[..., index]
        is_off_atoms = ~on_atoms(own[0, :, 0], stage.own.atoms)
        own[:, is_off_atoms] = values[:, is_off_atoms] if follows else values[:, is_off_atoms, -1:]


def at_three_levels(model: Model, index: int) -> Stage:
    """A stage with only its median and the levels about one width from that."""
    levels = np.abs(np.array(model.alphas) - np.c_[list(_LEVELS)]).argmin(axis=1)
    stage = model.stages[index]
    sim, data = (
        replace(side, levels=tuple(side.levels[k] for k in levels), tails=(None, None))
        for side in (stage.sim, stage.data)
    )
    return replace(stage, sim=sim, data=data)


def quantiles_along(model: Model, index: int, all_paths: Sequence[Paths]) -> list[list[Floats]]:
    """A stage's quantiles at three levels, `[side, event, place, level]`, for each set of paths.

    The first list has them in the stage's frame, and the second as values of its target.
    """
    stage = at_three_levels(model, index)
    features = [paths.inputs[..., : len(model.controls) + index] for paths in all_paths]
    in_frame = _evaluated(replace(stage, frame=None), features)
    return [in_frame, _evaluated(stage, features) if stage.frame else in_frame]


def _evaluated(stage: Stage, features: Sequence[Floats]) -> list[Floats]:
    """The quantiles for several arrays of `[side, event, place, input]`, in one call a side."""
    n_inputs = features[0].shape[-1]
    rows = np.concatenate([own.reshape(2, -1, n_inputs) for own in features], axis=1)
    of_stage = StageQuantiles(stage, n_inputs)
    quantiles = np.array([of_stage(side, rows[side]) for side in (0, 1)])
    ends = np.cumsum([own[0, ..., 0].size for own in features])[:-1]
    pieces = zip(np.split(quantiles, ends, axis=1), features, strict=True)
    return [piece.reshape(*own.shape[:-1], -1) for piece, own in pieces]
