"""A variable to correct, and what is special about its range."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import KW_ONLY, dataclass, field
from numbers import Real
from typing import Any, Literal, cast

import numpy as np
from numpy.typing import NDArray

from pyqmap._model.limits import MAX_ATOMS

Auto = Literal["auto"]


class _NotGiven(str):
    """An ``"auto"`` that was not asked for, and so gives way to the other of `atom` and `atoms`."""


_NOT_GIVEN = cast(Auto, _NotGiven("auto"))


class _Atoms(tuple[float, ...]):
    """A target's `atoms`, which remember its `atom`.

    `dataclasses.replace` passes both to the new target, and this tells which of them is new.
    """

    atom: float | Auto | None
    were_named = True  # and not found by "auto" in an earlier fit


@dataclass(frozen=True)
class Target:
    """A variable to correct.

    For each setting, ``"auto"`` reads the setting from the training samples and
    ``None`` turns it off. `QuantileMap.targets` holds what ``"auto"`` found.

    Parameters
    ----------
    name
        The column.
    bounds
        ``(low, high)``, where either may be ``None``. Corrected values stay inside, and a value
        outside comes back unchanged. ``"auto"`` takes only 0, 1 or -1.
    atom
        The only atom, or ``None`` for none. On a fitted target it is the one with the data's
        largest share among those at an end of the range, or ``None``.
    atoms
        Up to 8 values that each hold a finite share of the events: 0 for an isolation, -999 for
        "not measured". They may lie anywhere. If given, they override `atom`.
    step
        The grid of a discrete target: 1 for counts.

    Examples
    --------
    >>> Target("isolation", bounds=(0, None), atom=0).bounds
    (0.0, None)
    """

    name: str
    _: KW_ONLY
    bounds: tuple[float | None, float | None] | Auto | None = "auto"
    atom: float | Auto | None = field(default=_NOT_GIVEN, compare=False)
    atoms: Sequence[float] | Auto | None = _NOT_GIVEN
    step: float | Auto | None = "auto"

    def __post_init__(self) -> None:
        if not isinstance(self.name, str):
            raise TypeError(f"a target's name is {self.name!r}; use a column name")
        if not _is_setting(self.bounds):
            object.__setattr__(self, "bounds", self._checked_bounds())
        self._settle_atoms()
        if not _is_setting(self.step):
            step = self._number("step", self.step)
            if step <= 0:
                raise ValueError(f"step of {self.name!r} is {step}; use a positive number or None")
            object.__setattr__(self, "step", step)

    def __setstate__(self, state: dict[str, Any]) -> None:
        """The first release had no `atoms`, and a pickle does not keep a float's identity."""
        vars(self).update(state)
        if isinstance(self.atoms, _Atoms):
            vars(self)["atom"] = self.atoms.atom
        self._settle_atoms()

    def _settle_atoms(self) -> None:
        atom, atoms = self.atom, self.atoms
        paired = getattr(atoms, "atom", atom) if isinstance(atoms, _Atoms) else atom
        if isinstance(atoms, _NotGiven) or not (atom is paired or isinstance(atom, _NotGiven)):
            atoms = atom if _is_setting(atom) else [self._number("atom", atom)]  # type: ignore[assignment]
        if isinstance(atoms, str) and atoms == "auto":
            vars(self).update(atom=_NOT_GIVEN, atoms=_NOT_GIVEN)
            return
        if not (isinstance(atoms, _Atoms) and hasattr(atoms, "atom")):
            atoms = self._checked_atoms(() if atoms is None else atoms)
        vars(self).update(atom=atoms.atom, atoms=atoms)

    def _checked_atoms(self, given: object) -> _Atoms:
        if isinstance(given, str | bytes) or not isinstance(given, Iterable):
            raise TypeError(f"atoms of {self.name!r} is {given!r}; use a list, 'auto' or None")
        atoms = _Atoms(sorted(self._number("atoms", value) for value in given))
        if len(atoms) > MAX_ATOMS:
            raise ValueError(f"{self.name!r} has {len(atoms)} atoms; the limit is {MAX_ATOMS}")
        if len(set(atoms)) < len(atoms):
            raise ValueError(f"the atoms of {self.name!r}, {atoms}, repeat a value; give each once")
        atoms.atom = _NOT_GIVEN if len(atoms) > 1 else next(iter(atoms), None)
        return atoms

    def _checked_bounds(self) -> tuple[float | None, float | None] | None:
        given: object = self.bounds
        given = given.tolist() if isinstance(given, np.ndarray) else given
        pair = tuple(given) if isinstance(given, tuple | list) else ()
        if len(pair) != 2:
            raise TypeError(
                f"bounds of {self.name!r} is {self.bounds!r}; use (low, high), 'auto' or None"
            )
        low, high = (
            None if end is None or end == open_end else self._number("bounds", end)
            for end, open_end in zip(pair, (-math.inf, math.inf), strict=True)
        )
        if low is not None and high is not None and low >= high:
            raise ValueError(f"bounds of {self.name!r} is {pair}; low must be less than high")
        return None if low is None and high is None else (low, high)

    def _number(self, setting: str, value: object) -> float:
        if not isinstance(value, Real):
            raise TypeError(f"{setting} of {self.name!r} has {value!r}; use a number or None")
        if not math.isfinite(value):
            raise ValueError(f"{setting} of {self.name!r} has {value}; use a finite number or None")
        return float(value)


def fitted_target(
    name: str,
    bounds: Any,
    atoms: Iterable[float],
    atom: float | None,
    step: float | None,
    were_named: bool = False,
) -> Target:
    """A target as a map holds it, where `atom` is the chief one among the `atoms` at an end."""
    paired = _Atoms(Target(name, atoms=list(atoms)).atoms)  # type: ignore[arg-type]
    paired.atom, paired.were_named = atom, were_named
    return Target(name, bounds=bounds, atoms=paired, step=step)


def as_float32(value: float) -> float:
    with np.errstate(over="ignore"):
        return float(np.float32(value))


def on_atoms(values: NDArray[np.floating], atoms: Iterable[float]) -> NDArray[np.bool_]:
    """Which values are an atom, or an atom as a float32 column holds it."""
    found = np.zeros(len(values), bool)
    with np.errstate(over="ignore"):
        for atom in atoms:
            found |= (values == atom) | (values == np.float32(atom))
    return found


def _is_setting(value: object) -> bool:
    return value is None or (isinstance(value, str) and value == "auto")
