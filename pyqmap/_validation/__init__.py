"""Check a map on samples, and report the result."""

from pyqmap._validation.compare import closure

__all__ = ["closure"]
