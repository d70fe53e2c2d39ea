"""What the commands print: one line for each error or warning, in the command line's words."""

import os
import sys
import threading
import warnings
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TextIO

FAILED = 1  # the same command may work later: a full disk, a lost connection
BAD_INPUT = 2

EXPECTED = (ValueError, TypeError, OSError, ImportError, MemoryError)
_BAD_PATH = (
    FileExistsError,
    FileNotFoundError,
    IsADirectoryError,
    NotADirectoryError,
    PermissionError,
)
# tqdm's own lock is a semaphore, for which Python 3.14 and later start a process that watches it.
_BAR_LOCK = threading.RLock()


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


def progress_bar(items: Iterable[Any] | None = None, *, shown: bool = True, **style: Any) -> Any:
    """A tqdm bar that shows only on a terminal."""
    from tqdm import tqdm

    tqdm.set_lock(_BAR_LOCK)
    return tqdm(items, disable=not (shown and sys.stderr.isatty()), leave=False, **style)


def warn(text: str) -> None:
    warnings.warn(text, stacklevel=2)


def report(error: BaseException, subject: str = "") -> int:
    """Print an error, which is about `subject` if that is given, and return its exit status."""
    text = describe(error)
    say(f"pyqmap: {text if subject in text else f'{subject}: {text}'}", sys.stderr)
    return (
        BAD_INPUT if isinstance(error, (ValueError, TypeError, ImportError, *_BAD_PATH)) else FAILED
    )


def describe(error: BaseException) -> str:
    if isinstance(error, MemoryError):
        return "out of memory; use fewer files or columns"
    if isinstance(error, OSError) and error.errno and error.filename:
        return f"{os.fsdecode(error.filename)}: {os.strerror(error.errno)}"
    return " ".join(filter(None, map(str.strip, str(error).splitlines()))) or type(error).__name__


def warning_printer() -> Callable[..., None]:
    """A `warnings.showwarning` that prints each text once, however many batches raise it."""
    seen = set()

    def show(message: Warning | str, *_: object) -> None:
        text = " ".join(str(message).split()).replace("pass key=", "pass --key")
        if text not in seen:
            seen.add(text)
            say(f"pyqmap: warning: {text}", sys.stderr)

    return show
