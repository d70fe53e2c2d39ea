"""How the library words its warnings and errors.

A message that the command line may print names an argument between backticks, as Python spells
it: `hold_out`, `force=True`, `encoding='cp1252'`, `column['era']` or `column={'era': ...}`.
`_cli/messages.py` turns each of these forms into the flag, or into the key of a job file.
"""

import contextlib
import os
import re
import sys
import warnings

_NOT_THE_USERS = os.path.dirname(__file__) + os.sep, contextlib.__file__


def warn(text: str) -> None:
    """Warn at the user's own line, however deep in pyqmap the cause was found."""
    frame, level = sys._getframe(), 1
    while frame.f_back and frame.f_code.co_filename.startswith(_NOT_THE_USERS):
        frame, level = frame.f_back, level + 1
    warnings.warn(text, stacklevel=level)


def without_secrets(text: str) -> str:
    """A message without the password and the query of any URL in it.

    A URL that was taken for a path has lost one of its two slashes.
    """
    return re.sub(r"(\w://?)(?:[^/\s]*@)?([^?\s]*)(?:\?[^\s'\"]*)?", r"\1\2", text)


def describe(error: BaseException) -> str:
    """An error in one line."""
    if isinstance(error, MemoryError):
        return "out of memory; use fewer files or columns"
    if isinstance(error, OSError) and error.errno and error.filename:
        return f"{os.fsdecode(error.filename)}: {os.strerror(error.errno)}"
    return " ".join(filter(None, map(str.strip, str(error).splitlines()))) or type(error).__name__
