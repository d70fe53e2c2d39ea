"""The learner `Trees`. docs/default-fit.md derives its default, which starts in `default.py`."""

from pyqmap._training.trees.learner import Trees

__all__ = ["Trees"]
