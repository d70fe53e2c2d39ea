"""Formulas over columns, which users write as text: definitions, selections, weights and cuts."""

from pyqmap._expressions.operations import truth
from pyqmap._expressions.parser import Expression, of_column, parse, presence_of

__all__ = ["Expression", "of_column", "parse", "presence_of", "truth"]
