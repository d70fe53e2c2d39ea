"""What the commands print: one line for each error or warning, in the command line's words."""

import logging
import re
import sys
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from contextlib import contextmanager
from typing import TextIO

from pyqmap._notices import describe, without_secrets

FAILED = 1  # the same command may work later: a full disk, a lost connection
BAD_INPUT = 2
CLOSURE_FAILED = 3  # only with --strict

EXPECTED = (ValueError, TypeError, OSError, ImportError, MemoryError)
_BAD_PATH = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)

_QUOTED = r"""(?:'(?:[^'\\]|\\.)*'|"(?:[^"\\]|\\.)*")"""
# The forms that `_notices.py` lists. The user's own text is in quotes, and is passed over.
_ARGUMENT = re.compile(
    rf"(?<!\w){_QUOTED}|(?<![^\s(])`(?P<name>[a-z_]+)(?:=True|=\.\.\.|=(?P<value>{_QUOTED})"
    rf"|\[(?P<item>{_QUOTED})\]|=\{{(?P<entry>{_QUOTED}): \.\.\.\}})?`"
)


def flag_of(argument: str) -> str:
    return f"-{argument}" if len(argument) == 1 else f"--{argument.replace('_', '-')}"


def in_flags(text: str, in_job_file: Collection[str] = ()) -> str:
    """A message of the library, with a flag in place of each argument that it names.

    The arguments `in_job_file` are spelt as the keys of a job file instead.
    """

    def as_flag(found: re.Match[str]) -> str:
        if found["name"] is None:
            return found[0]
        if found["name"] in in_job_file:
            return _as_job_key(found)
        flag = flag_of(found["name"])
        if found["entry"]:
            return f"{flag} {found['entry'][1:-1]}=..."
        if word := found["value"] or found["item"]:
            return f"{flag} {word[1:-1]}"
        return flag

    return _ARGUMENT.sub(as_flag, text)


def _as_job_key(found: re.Match[str]) -> str:
    key = f"the job's {found['name'].replace('_', '-')}"
    if found["entry"]:
        return f"{key} = {{ {found['entry'][1:-1]} = ... }}"
    if found["item"]:
        return f"{key} {found['item'][1:-1]}"
    if found["value"]:
        return f"{key} = {found['value']}"
    return key


def say(line: str = "", stream: TextIO | None = None) -> None:
    """Print a line. Names come from files, so control characters are spelt out."""
    stream = stream or sys.stdout
    text = "".join(c if c.isprintable() else ascii(c)[1:-1] for c in line)
    encoding = stream.encoding or "utf-8"
    print(text.encode(encoding, "backslashreplace").decode(encoding), file=stream, flush=True)


def say_table(rows: Iterable[Sequence[str]]) -> None:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    for row in rows:
        say("  " + "  ".join(map(str.ljust, row, widths)).rstrip())


def report(error: BaseException, subject: str = "", in_job_file: Collection[str] = ()) -> int:
    """Print an error, which is about `subject` if that is given, and return its exit status."""
    text = in_flags(without_secrets(describe(error)), in_job_file)
    if subject not in text:
        text = f"{subject}: {text}"
    say(f"pyqmap: {text}", sys.stderr)
    if isinstance(error, (ValueError, TypeError, ImportError, *_BAD_PATH)):
        return BAD_INPUT
    return FAILED


def warning_printer(in_job_file: Collection[str] = ()) -> Callable[..., None]:
    """A `warnings.showwarning` that prints each text once, however many batches raise it."""
    seen = set()

    def show(message: Warning | str, *_: object) -> None:
        text = in_flags(" ".join(str(message).split()), in_job_file)
        if text not in seen:
            seen.add(text)
            say(f"pyqmap: warning: {text}", sys.stderr)

    return show


@contextmanager
def without_logs() -> Iterator[None]:
    """Keep libraries from logging. Dask would add tracebacks to the line about a failed cluster."""
    before = logging.root.manager.disable
    logging.disable()
    try:
        yield
    finally:
        logging.disable(before)
