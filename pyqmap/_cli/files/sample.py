"""Read a whole sample, from one file or many."""

from collections.abc import Sequence

import pyarrow as pa

from pyqmap._cli.files import Wanted, open_table
from pyqmap._cli.messages import describe, progress_bar
from pyqmap._cli.paths import Location


def read_sample(locations: Sequence[Location], wanted: Wanted) -> pa.Table:
    batches: list[pa.Table] = []
    for location in progress_bar(locations, unit="file", shown=len(locations) > 1):
        with open_table(location) as source:
            batches += source.batches(wanted)
    try:
        return pa.concat_tables(filter(len, batches), promote_options="permissive")
    except (pa.ArrowInvalid, pa.ArrowTypeError) as error:
        if not any(map(len, batches)):
            raise ValueError(f"{locations[0]} has no rows") from None
        raise ValueError(
            f"the files from {locations[0]} to {locations[-1]} disagree on a column's type: "
            f"{describe(error)}"
        ) from None
