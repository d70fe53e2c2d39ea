"""Check a map on samples, and report the result."""

from pyqmap._validation.assess import impact
from pyqmap._validation.compare import closure
from pyqmap._validation.report.closure import Report
from pyqmap._validation.samples.thinning import CHECKED_ROWS

__all__ = ["CHECKED_ROWS", "Report", "closure", "impact"]
