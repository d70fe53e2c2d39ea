"""The command line: arguments, messages and exit statuses.

`arguments` says what each command takes. The module of the command's name calls the library, and
says what came of it.
"""

import os
import signal
import sys
import warnings
from collections.abc import Sequence
from importlib import import_module

from pyqmap._cli import messages
from pyqmap._cli.arguments import READS_FILES, parse
from pyqmap._cli.job_flags import left_to_job_file
from pyqmap._extras import require_extra
from pyqmap._floats import with_default_floats


@with_default_floats
def main(argv: Sequence[str] | None = None) -> int:
    """Run one command and return its exit status."""
    with warnings.catch_warnings(), messages.without_logs():
        warnings.simplefilter("default", UserWarning)
        warnings.showwarning = messages.warning_printer()
        in_job_file: set[str] = set()
        try:
            options = parse(argv)
            in_job_file = left_to_job_file(options)
            warnings.showwarning = messages.warning_printer(in_job_file)
            if options.command in READS_FILES:
                require_extra("files", f"pyqmap {options.command}")
            status: int = import_module(f"pyqmap._cli.{options.command}").run(options)
            sys.stdout.flush()
        except KeyboardInterrupt:
            return 128 + signal.SIGINT
        except BrokenPipeError:  # as in `pyqmap info | head -1`; Python flushes again at exit
            os.dup2(os.open(os.devnull, os.O_WRONLY), sys.stdout.fileno())
            return messages.FAILED
        except messages.EXPECTED as error:
            return messages.report(error, in_job_file=in_job_file)
        return status
