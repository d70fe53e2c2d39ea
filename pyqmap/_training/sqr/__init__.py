"""Simultaneous quantile regression in torch: see docs/learners.md."""

from pyqmap._training.sqr.learner import SQR

__all__ = ["SQR"]
