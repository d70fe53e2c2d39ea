"""Tell whether a file is still the one that was opened."""

from collections.abc import Mapping
from typing import NamedTuple

# What a file system says of a file's last change, such as a date or an ETag. Two servers may say
# different things of copies of one file, so a key also names the server where that matters.
Marks = Mapping[str, object]


class FileChanged(ValueError):
    """Rows that were read from a file may come from two versions of it."""


class Version(NamedTuple):
    """The state of a file at one moment. It pickles, for a cluster's workers."""

    size: int
    marks: Marks
    ends: bytes = b""  # a digest of a remote file's first and last bytes

    def agrees_with(self, other: "Version") -> bool:
        is_alike = (self.size, self.ends) == (other.size, other.ends)
        return is_alike and marks_agree(self.marks, other.marks)


def marks_agree(first: Marks, second: Marks) -> bool:
    """Whether the marks that both have are equal."""
    return all(first[key] == second[key] for key in first.keys() & second.keys())


def changed(name: str) -> FileChanged:
    return FileChanged(
        f"{name} changed while it was in use; run again once nothing writes to it, or copy it "
        "here if its server gives another date or ETag each time"
    )
