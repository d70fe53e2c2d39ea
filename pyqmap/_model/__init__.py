"""Plain immutable data that says what a fitted map is.

Every class checks itself when it is made, so the layers above can trust any instance.
`csrc/load/checks.cpp` makes the same checks. A `reach` is a bound on the size of a result, for any
input. Both add up its terms in the same order, so they agree even on a map that touches a limit.
"""

from pyqmap._model.border import Border, Trend
from pyqmap._model.calibration import Model, Part, Stage
from pyqmap._model.circle import Circle
from pyqmap._model.column import Column
from pyqmap._model.control import Control, plain_controls, resolved_control
from pyqmap._model.coverage import Intervals
from pyqmap._model.forest import ZERO_BAND, Forest, Missing
from pyqmap._model.frame import Centre, CentreLine, Frame, Order, Sentinel
from pyqmap._model.grid import Grid
from pyqmap._model.levels import ALPHAS, checked_alphas
from pyqmap._model.network import Network, Trunk
from pyqmap._model.side import Link, Side, Sum, Tail, Term, Warp
from pyqmap._model.target import Target, as_float32, on_atoms

__all__ = [
    "ALPHAS",
    "ZERO_BAND",
    "Border",
    "Centre",
    "CentreLine",
    "Circle",
    "Column",
    "Control",
    "Forest",
    "Frame",
    "Grid",
    "Intervals",
    "Link",
    "Missing",
    "Model",
    "Network",
    "Order",
    "Part",
    "Sentinel",
    "Side",
    "Stage",
    "Sum",
    "Tail",
    "Target",
    "Term",
    "Trend",
    "Trunk",
    "Warp",
    "as_float32",
    "checked_alphas",
    "on_atoms",
    "plain_controls",
    "resolved_control",
]
