"""The file formats, and which of them a file's name stands for."""

import re
from pathlib import Path
from typing import NamedTuple


class Format(NamedTuple):
    module: str  # in this package, with the `read` and `write` that `tables.py` describes
    suffixes: tuple[str, ...]
    libraries: tuple[str, ...]  # that the module uses. One that fails and is too old is named.
    is_text: bool = False


FORMATS = (
    Format("root", (".root",), ("awkward", "pyarrow", "uproot")),
    Format("parquet", (".parquet",), ("pyarrow",)),
    Format("csv", (".csv", ".tsv", ".csv.gz", ".tsv.gz"), ("pyarrow",), is_text=True),
)

_BY_SUFFIX = {suffix: format for format in FORMATS for suffix in format.suffixes}
SUFFIXES = tuple(_BY_SUFFIX)
_ATTEMPT = re.compile(r"(?<=\.root)\.\d+$")  # the grid numbers a job's outputs, as in x.pool.root.1


def is_table(path: Path) -> bool:
    return _plain_name(path).endswith(SUFFIXES)


def suffix_of(path: Path) -> str:
    for suffix in SUFFIXES:
        if _plain_name(path).endswith(suffix):
            return suffix
    raise ValueError(f"{path} has an unknown suffix; use one of {', '.join(SUFFIXES)}")


def format_of(path: Path) -> Format:
    return _BY_SUFFIX[suffix_of(path)]


def _plain_name(path: Path) -> str:
    return _ATTEMPT.sub("", path.name.lower())
