"""The settings of hand-built stages that work in a frame, and events that reach its cases."""

import numpy as np

from pyqmap._model import Centre, CentreLine, Circle, Frame, Grid, Order, Sentinel

CODE = 2.0**100
EQUAL = {"tolerance": 2.0**-22}
TAILS = {"knots": (3, 3), "form": "shapes", "shapes": 1}


def on_circle(period, seam, starts, **more):
    line = CentreLine(0, (-1.0, 0.5, 2.0), (0.0, 0.8 * period, 2 * period))
    centres = (
        Centre(starts[0], 0.3, (line,)),
        Centre(starts[1], 1.1, (line, CentreLine(1, (0, 1), (0, 1)))),
    )
    frame = Frame(circle=Circle(seam, period), centres=centres, **more)
    return TAILS | {"bounds": (-period / 2, period / 2), "frame": frame}


def above(index, **more):
    return Frame(relative_to=index, subtracts=True, orders=(Order(index, 1),), **EQUAL | more)


def below(index, **more):
    return Frame(relative_to=index, subtracts=True, orders=(Order(index, -1),), **EQUAL | more)


POSITIVE = TAILS | {"bounds": (0, None)}
ZERO = POSITIVE | {"atoms": ([0], [], []), "edges": [(0.01, None)] * 2}
FRACTION = TAILS | {"bounds": (-1, 0), "atoms": ([-1], [], [0]), "edges": [(-0.99, -0.01)] * 2}
MISSING = {"atoms": ([-CODE], [], []), "edges": [(-2.5, None)] * 2}
LIMITS = (-0.5, None), (-1.5, 1.0)
COUNT = {"bounds": (0, np.inf), "grid": Grid(1.0)}

FRAMED = {
    "angles": [
        on_circle(2 * np.pi, -np.pi, (-np.pi, 0.0)),
        on_circle(5.0, 0.0, (0.0, 0.0), relative_to=2, subtracts=True),
    ],
    "a compass": [
        on_circle(
            6.0,
            0.0,
            (-3.0, 0.25),
            grid=Grid(0.25),
            atoms=(-999.0,),
            codes=(-CODE,),
            sentinels=(Sentinel(2, -999.0), Sentinel(2, 990.0)),
        )
        | MISSING,
        TAILS,
    ],
    "smooth orders": [
        TAILS | {"bounds": (0, 1), "frame": above(0, far=2.5)},
        TAILS | {"frame": Frame(relative_to=2, orders=(Order(1, 1), Order(2, -1)))},
        TAILS | {"frame": Frame(relative_to=3, subtracts=True, bounds=(-4.0, 4.0), limits=LIMITS)},
    ],
    "a total and its parts": [
        ZERO | {"atoms": ([-999, 0], [], [])},
        ZERO | {"frame": above(2, sentinels=(Sentinel(2, -999.0),), bounds=(0, np.inf))},
        FRACTION | {"frame": below(3, far=0.0, bounds=(0, np.inf), atoms=(0.0,), codes=(-1.0,))},
    ],
    "between two": [
        TAILS,
        POSITIVE | {"frame": above(2)},
        FRACTION
        | {
            "frame": Frame(
                relative_to=3, subtracts=True, far_input=2, orders=(Order(2, 1), Order(3, -1))
            )
        },
    ],
    "ordered counts": [
        POSITIVE | {"step": 1},
        ZERO | {"frame": above(2, **COUNT)},
        POSITIVE | {"step": 1, "frame": Frame(relative_to=0, orders=(Order(0, 1),), **COUNT)},
    ],
}


def reach_every_case(model, events, rng):
    """Change the events so that most keep their orders, and some are equal or on a sentinel."""
    for index, frame in enumerate(model.frames):
        if frame is None:
            continue
        y = events[model.inputs[index]]
        for order in frame.orders:
            other = events[model.inputs[order.input]]
            kept = np.where(other == -999, abs(y), other + order.sign * abs(y - other) / 3)
            y = np.where(rng.random(len(y)) < 0.9, kept, y)
            y = np.where((rng.random(len(y)) < 0.1) & (other != -999), other, y)
        if frame.grid:
            y = np.rint(y / frame.grid.step) * frame.grid.step
        for special in *frame.atoms, *(own.value for own in frame.sentinels if own.input == index):
            y = np.where(rng.random(len(y)) < 0.1, special, y)
        events[model.inputs[index]] = y
    return events
