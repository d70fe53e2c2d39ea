"""From users' tables to flat columns of numbers."""

from pyqmap._tables.events import (
    Events,
    FlatEvents,
    WholeTable,
    find_events,
    key_columns,
    read_events,
    read_sample,
    training_columns,
)
from pyqmap._tables.lookup import Table, column_names, suggestion
from pyqmap._tables.numbers import flat_column, matrix, numbers
from pyqmap._tables.partitions import shards_of

__all__ = [
    "Events",
    "FlatEvents",
    "Table",
    "WholeTable",
    "column_names",
    "find_events",
    "flat_column",
    "key_columns",
    "matrix",
    "numbers",
    "read_events",
    "read_sample",
    "shards_of",
    "suggestion",
    "training_columns",
]
