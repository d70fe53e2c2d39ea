"""A fitted map: what it says of itself, its replicas and variations, and its file."""

import os
from collections.abc import Iterable, Mapping, Sequence
from functools import partial
from numbers import Real
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from pyqmap import _storage
from pyqmap._atomic import atomic_path
from pyqmap._floats import default_floats, with_default_floats
from pyqmap._info import facts_of, one_line
from pyqmap._map_calls import MapCalls
from pyqmap._maps_together import CorrectedWithUncertainties, MapsTogether
from pyqmap._model import Control, Model, Target
from pyqmap._model.members import Members
from pyqmap._model.provenance import definitions
from pyqmap._notices import warn
from pyqmap._storage import replica_files
from pyqmap._tables import Table, column_names

if TYPE_CHECKING:
    import torch


class QuantileMap(MapCalls):
    """A correction from simulation to data.

    Get one from `fit`, `load` or `QuantileMap.from_lightgbm`. It is immutable, may be shared
    between threads, and pickles.
    """

    def __init__(
        self,
        model: Model,
        replicas: Iterable[Model] = (),
        variations: Mapping[str, Model] = MappingProxyType({}),
    ) -> None:
        if not isinstance(model, Model):
            raise TypeError("get a QuantileMap from fit, load or QuantileMap.from_lightgbm")
        super().__init__(model)
        self._members = Members().adding(model, replicas, variations)
        self._replicas: tuple[QuantileMap, ...] | None = None
        self._variations: Mapping[str, QuantileMap] | None = None
        self._together: MapsTogether | None = None
        self._path: Path | None = None  # of the file that it was read from
        self._stamp: _storage.Stamp | None = None  # of that file, or of the one that `save` writes

    @classmethod
    @with_default_floats
    def from_lightgbm(
        cls,
        sim_boosters: Iterable[Any],
        data_boosters: Iterable[Any],
        alphas: ArrayLike,
        *,
        x: str | Iterable[str],
        y: str | Target,
    ) -> Self:
        """A map for one target, from LightGBM models that you trained.

        Its quantiles are the Boosters' predictions to 1e-6 of their size, with missing values
        routed as LightGBM routes them. Categorical splits, linear trees and objectives with a
        link are refused.

        Parameters
        ----------
        sim_boosters, data_boosters
            For each alpha, a ``lightgbm.Booster``, an ``LGBMRegressor`` or a model file's path.
        alphas
            Their levels, in the order of the Boosters. The map sorts them.
        x
            The controls, in the Boosters' feature order.
        y
            The target's name, or a `Target` with bounds.
        """
        from pyqmap._training.boosters.imported import import_boosters

        if not isinstance(y, str | Target):
            raise TypeError(f"y is {y!r:.80}; use one column name or one Target")
        target = Target(y) if isinstance(y, str) else y
        controls = column_names(x, "x")
        return cls(import_boosters(sim_boosters, data_boosters, alphas, controls, target))

    @property
    def inputs(self) -> tuple[str, ...]:
        """The names of the controls, then of the targets."""
        return self._inputs

    @property
    def controls(self) -> tuple[Control, ...]:
        """The controls, with what ``"auto"`` found and the labels of categories."""
        return self._model.controls

    @property
    def targets(self) -> tuple[Target, ...]:
        """The targets in chain order, with what ``"auto"`` found."""
        return self._model.targets

    @property
    def alphas(self) -> NDArray[np.float64]:
        """The levels of the quantiles, in increasing order."""
        return np.array(self._model.alphas)

    @property
    def ranges(self) -> dict[str, tuple[float, float]] | None:
        """For each control, where both training samples overlap. ``None`` for imported Boosters.

        A category has its first and its last code, which are indices into its `Control.labels`.
        """
        ranges = self._model.ranges
        return None if ranges is None else dict(zip(self._model.control_names, ranges, strict=True))

    @property
    def replicas(self) -> tuple["QuantileMap", ...]:
        """The maps whose spread is its statistical uncertainty. See `fit`."""
        if self._replicas is None:
            with default_floats():
                self._replicas = tuple(QuantileMap(own()) for own in self._members.replicas)
        return self._replicas

    @property
    def variations(self) -> Mapping[str, "QuantileMap"]:
        """The maps, by name, whose distances from it are its systematic uncertainties."""
        if self._variations is None:
            with default_floats():
                maps = {name: QuantileMap(own()) for name, own in self._members.variations.items()}
            self._variations = MappingProxyType(maps)
        return self._variations

    def map_with_uncertainties(
        self,
        events: Table,
        *,
        key: Any = None,
        backend: str = "auto",
        threads: int | None = None,
    ) -> CorrectedWithUncertainties:
        """Correct events with the map, with each replica and with each variation, in one pass.

        The arguments are those of `map_events`, and so is each result, bit for bit. This takes
        less time than a call for each map, but it holds all their results at once. An input that
        the table lacks is computed once, from this map's definition, even if a variation from
        another job remembers a different one.

        Returns
        -------
        nominal : dict
            ``{target: corrected column}`` of the map itself.
        replicas : list of dict
            The same for each of `replicas`.
        variations : dict of dict
            The same for each of `variations`, by its name.
        """
        if self._together is None:
            with default_floats():
                members = *self.replicas, *self.variations.values()
                self._together = MapsTogether([self._alone(), *members])
        results = self._together.map_events(events, key=key, backend=backend, threads=threads)
        nominal, *others = self._together.by_map(results)
        count = len(self.replicas)
        variations = dict(zip(self.variations, others[count:], strict=True))
        return CorrectedWithUncertainties(nominal, others[:count], variations)

    @with_default_floats
    def with_variations(self, variations: Mapping[str, "QuantileMap"]) -> Self:
        """This map with further `variations`. One replaces an earlier one of the same name.

        Parameters
        ----------
        variations
            ``{name: map}``. A name has ASCII letters, digits and ``_``, and is not two or three
            digits alone. Each map must have this one's inputs, labels and direction. It takes on
            this one's draws, and leaves its own replicas and variations behind.
        """
        if not isinstance(variations, Mapping):
            raise TypeError(f"variations is {variations!r:.80}; use a dict of names and maps")
        for name, own in variations.items():
            if not isinstance(own, QuantileMap):
                raise TypeError(f"the variation {name!r:.120} is {own!r:.80}; use a QuantileMap")
        models = {name: own._model for name, own in variations.items()}
        for name, model in models.items():
            _warn_of_other_definitions(self._model, model, name)
        return self._holding(self._model, self._members.adding(self._model, (), models))

    @property
    @with_default_floats
    def info(self) -> dict[str, Any]:
        """What the map is and what made it, ready for `json.dumps`.

        For the map of a `Job`, ``info["note"]`` is its note, and ``info["job"]`` holds its keys,
        such as the selection and the definitions of the inputs.
        """
        return facts_of(self._model, self._members, self._checksum)

    @with_default_floats
    def inverse(self) -> Self:
        """The map from data to simulation, with the inverses of its replicas and variations."""
        return self._holding(self._model.inverse(), self._members.changed(Model.inverse))

    @with_default_floats
    def scaled(self, strength: float) -> Self:
        """The map that goes this share of the way, with its replicas and variations scaled alike.

        0 changes nothing, 1 is this map, and 2 goes twice as far. A continuous target comes close
        to ``y + strength * (corrected - y)``, and an atom's probability changes by that share.
        Results stay in order, and keep to the atoms, the grid, the bounds, limits and orderings.
        """
        from pyqmap._training.scaling.model import scaled_model

        if not isinstance(strength, Real) or isinstance(strength, bool):
            raise TypeError(f"strength is {strength!r:.80}; use a number from 0 to 2")
        if not 0 <= strength <= 2:
            raise ValueError(f"strength is {strength}; use a number from 0 to 2")
        scale = partial(scaled_model, strength=float(strength))
        return self._holding(scale(self._model), self._members.changed(scale))

    def to_torch(self) -> "torch.nn.Module":
        """The map as a frozen module: ``(n, len(inputs))`` in, ``(n, len(targets))`` out.

        It follows ``.to()``. A network map has a gradient in every input, and a tree map only in
        a target's own value, with a warning. Atoms and steps raise. A category's column holds
        codes, as for `kernel`.
        """
        with default_floats():
            from pyqmap._engine.torch_map import torch_module

            return torch_module(self._model)

    @with_default_floats
    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the map, its replicas and its variations to one file, whole or not at all."""
        self._write(path, replace=True)

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickle, (_storage.to_bytes(self._model, self._members),)

    def __repr__(self) -> str:
        return one_line(self._model, self._members)

    @classmethod
    def _holding(cls, model: Model, members: Members) -> Self:
        qmap = cls(model)
        qmap._members = members
        return qmap

    @property
    def _checksum(self) -> str:
        """That of the file that it was read from, or else of the one that `save` would write."""
        if self._stamp is None:
            checksum = _storage.checksum(self._model, self._members)
            self._stamp = _storage.Stamp(_storage.FORMAT, checksum)
        return self._stamp.checksum

    def _alone(self) -> "QuantileMap":
        """Without its replicas and variations, for a task that need not carry them to a worker."""
        if not self._members:
            return self
        alone = QuantileMap(self._model)
        alone._engines = self._engines  # so that it is not laid out again
        return alone

    def _write(self, path: str | os.PathLike[str], replace: bool) -> None:
        content = _storage.to_bytes(self._model, self._members)
        with atomic_path(path, replace) as temporary:
            temporary.write_bytes(content)

    def _find_replicas(self) -> Sequence["QuantileMap"]:
        """Those that it holds, or else those beside the file that it was read from."""
        if self.replicas:
            return self.replicas
        if self._path is None or self._stamp is None:
            raise ValueError("the map holds no replicas; fit with `replicas`")
        found = replica_files.read(self._path, self._model, self._stamp)
        return [_opened(saved, path) for path, saved in found.items()]


@with_default_floats
def load(path: str | os.PathLike[str]) -> QuantileMap:
    """Read a map that `QuantileMap.save` wrote.

    Nothing in the file is executed. A damaged, foreign or newer file raises a `ValueError`.
    """
    return _opened(_storage.read_file(path), Path(os.fsdecode(path)).absolute())


@with_default_floats
def _unpickle(content: bytes) -> QuantileMap:
    """Pickles name this function, so it must stay here."""
    return _opened(_storage.from_bytes(content, "the pickled map"), None)


def _opened(saved: _storage.SavedMap, path: Path | None) -> QuantileMap:
    qmap = QuantileMap._holding(saved.model, saved.members)
    qmap._path, qmap._stamp = path, saved.stamp
    return qmap


def _warn_of_other_definitions(model: Model, variation: Model, name: str) -> None:
    theirs = definitions(variation)
    for column, text in definitions(model).items():
        if theirs.get(column, text) != text:
            warn(
                f"the variation {name!r} was fitted with {column} = {theirs[column]}, but wherever "
                f"it is applied together with the map, it gets the map's {column} = {text}; if "
                "these differ in meaning, apply it as a map of its own"
            )
