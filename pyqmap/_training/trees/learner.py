"""The learner that grows trees."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from pyqmap._training.boosters.params import checked_params
from pyqmap._training.learner import Learner, QuantileFit, ShareFit, Sources
from pyqmap._training.rows.sample import Floats
from pyqmap._training.running.run import Run


class Trees(Learner):
    """Quantiles as trees: an additive model plus LightGBM trees, or LightGBM models alone.

    Parameters
    ----------
    shared
        By default, learn what simulation and data have in common once and only their difference
        separately, each as an additive model plus as many trees as held-out rows support.
        ``False`` gives the plain recipe: an independent LightGBM quantile model for each sample
        and level.
    **lightgbm_params
        LightGBM's parameters, under any of their names, for every Booster. In a shared fit
        `num_iterations` is a ceiling for each forest. One that is unknown or cannot work here,
        such as `objective` or `linear_tree`, raises a `ValueError`.

    Examples
    --------
    >>> Trees(shared=False, n_estimators=500, max_depth=5)
    Trees(shared=False, n_estimators=500, max_depth=5)
    """

    def __init__(self, *, shared: bool = True, **lightgbm_params: Any) -> None:
        if not isinstance(shared, bool):
            raise TypeError(f"shared is {shared!r}; use True or False")
        self._shared = shared
        self._given = lightgbm_params
        self._params = checked_params(lightgbm_params, shared=shared) if lightgbm_params else {}

    def __repr__(self) -> str:
        arguments = self._given if self._shared else {"shared": False} | self._given
        return f"Trees({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"

    @property
    def _streams(self) -> bool:
        return self._shared

    def _quantiles(self, sources: Sources, alphas: Floats, run: Run) -> QuantileFit:
        from pyqmap._training.trees import default, plain

        fit = default.fit_quantiles if self._shared else plain.fit_quantiles
        with self._naming_refusals():
            return fit(sources, alphas, self._params, run)

    def _shares(self, sources: Sources, run: Run) -> ShareFit:
        from pyqmap._training.trees import plain, shares

        fit = shares.fit_shares if self._shared else plain.fit_shares
        with self._naming_refusals():
            return fit(sources, self._params, run)

    def _provenance(self) -> dict[str, Any]:
        import lightgbm

        parameters = {"shared": self._shared} | self._params
        return {"name": "Trees", "parameters": parameters, "lightgbm": lightgbm.__version__}

    @contextmanager
    def _naming_refusals(self) -> Iterator[None]:
        from lightgbm.basic import LightGBMError

        try:
            yield
        except LightGBMError as error:
            raise ValueError(f"LightGBM refused {self!r}: {str(error).strip()}") from error
