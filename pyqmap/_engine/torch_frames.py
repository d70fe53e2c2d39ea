"""The steps around a stage in torch, for periodic variables."""

from torch import Tensor

from pyqmap._model import Circle


def wrapped(circle: Circle | None, values: Tensor) -> Tensor:
    """`Circle.wrap`, with a gradient of 1."""
    if circle is None:
        return values
    moved = circle.seam + (values - circle.seam).remainder(circle.period)
    moved = moved.where(moved < circle.end, moved - circle.period)
    is_inside = (values >= circle.seam) & (values < circle.end)
    return values.where(is_inside | ~values.isfinite(), moved)
