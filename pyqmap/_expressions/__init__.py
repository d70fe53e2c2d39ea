"""Formulas over columns, which users write as text: definitions, selections, weights and cuts."""

from pyqmap._expressions.operations import truth
from pyqmap._expressions.parser import Expression, of_column, parse, presence_of
from pyqmap._expressions.text import is_text

__all__ = ["Expression", "is_text", "of_column", "parse", "presence_of", "truth"]
