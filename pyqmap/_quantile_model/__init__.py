"""Quantile regression on one sample, with prediction intervals: see docs/intervals.md."""

from pyqmap._quantile_model.fit import fit_quantiles
from pyqmap._quantile_model.model import QuantileModel

__all__ = ["QuantileModel", "fit_quantiles"]
