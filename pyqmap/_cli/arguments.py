"""The commands and their help. The flags that are a job's keys come from `job_flags`."""

import argparse
import os
from collections.abc import Sequence
from pathlib import Path
from typing import Any, NoReturn

from pyqmap._cli.job_flags import add_flags, add_job_file
from pyqmap._files.formats import SUFFIXES
from pyqmap._notices import warn
from pyqmap._version import __version__

READS_FILES = "fit", "apply", "closure", "impact"

_FILES = f"""\
files:
  A path or a URL. The suffix gives the format: {", ".join(SUFFIXES)}.
  Write file.root:Events where a file holds several trees. Put a glob in quotes.

expressions:
  An EXPR is a column, or arithmetic and logic in NumPy's spelling or ROOT's, in quotes:
  '(pt > 25) & (abs(eta) < 1.44)' or 'pt > 25 && abs(eta) < 1.44'."""


_STRICT = "exit with status 3 if the report's verdict is fail; the files are still written"


class _Once(argparse.Action):
    """Stores a value, and warns if it replaces one that was given."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        given = vars(options).setdefault("_given", set())
        if flag and self.dest in given:
            warn(f"{flag} is given twice, and only the last one counts")
        given.add(self.dest)
        setattr(options, self.dest, value)


class _CommandParser(argparse.ArgumentParser):
    def __init__(self, *arguments: Any, **settings: Any) -> None:
        super().__init__(*arguments, **settings)
        self.register("action", None, _Once)

    def error(self, message: str) -> NoReturn:
        raise ValueError(f"{message}; see {self.prog} --help")


def parse(argv: Sequence[str] | None) -> argparse.Namespace:
    options, extra = _parser().parse_known_args(argv)
    extra = [word for word in extra if word != "--"]
    for side in "sim", "data":  # argparse leaves them over if an option comes before them
        if extra and not extra[0].startswith("-") and getattr(options, side, "") is None:
            setattr(options, side, extra.pop(0))
    if extra:
        if extra[0].startswith("-"):
            remedy = f"see pyqmap {options.command} --help"
        elif "=" in extra[0] and not os.path.lexists(extra[0]):
            remedy = "repeat the option before each NAME=VALUE"
        else:
            remedy = "put each glob in quotes, and each expression"
        raise ValueError(f"unexpected argument {extra[0]!r}; {remedy}")
    return options


def _parser() -> _CommandParser:
    parser = _CommandParser(
        prog="pyqmap",
        description="Correct simulation to match data, by conditional quantile mapping.",
        epilog="example:\n"
        "  pyqmap fit sim.root data.root -x pt eta -y r9 -o photons.qmap --hold-out 0.2\n"
        "  pyqmap apply photons.qmap sim.root -o friend.root",
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    parser.add_argument("--version", action="version", version=f"pyqmap {__version__}")
    commands = parser.add_subparsers(dest="command", metavar="COMMAND", required=True)
    for add in (_demo, _fit, _apply, _closure, _impact, _info, _config):
        add(commands)
    return parser


def _command(commands: Any, name: str, summary: str, examples: str, usage: str) -> _CommandParser:
    epilog = f"example:\n  {examples}"
    if name in READS_FILES:
        epilog += f"\n\n{_FILES}"
    parser: _CommandParser = commands.add_parser(
        name,
        prog=f"pyqmap {name}",
        usage=f"%(prog)s {usage}",
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=epilog,
        formatter_class=argparse.RawDescriptionHelpFormatter,
        allow_abbrev=False,
    )
    return parser


def _demo(commands: Any) -> None:
    summary = "fit, apply and check a map on generated photons"
    parser = _command(commands, "demo", summary, "pyqmap demo", "[DIR]")
    parser.add_argument(
        "folder",
        metavar="DIR",
        nargs="?",
        type=Path,
        default="pyqmap-demo",
        help="where the samples, the map and the report go (default: %(default)s)",
    )


def _fit(commands: Any) -> None:
    parser = _command(
        commands,
        "fit",
        "learn a map from simulation to data",
        "pyqmap fit 'sim/*.root' 'data/*.root' -x pt eta rho -y r9 iso -o photons.qmap \\\n"
        "      --sim-weight genWeight --bounds r9=0:1 --atom iso=0 --hold-out 0.2\n"
        "  pyqmap fit --job photons.toml",
        "SIM DATA -y COL... [-x COL...] -o MAP [options]\n       %(prog)s --job FILE [options]",
    )
    parser.add_argument("--strict", action="store_true", help=_STRICT)
    add_job_file(parser)
    add_flags(parser, "fit")


def _apply(commands: Any) -> None:
    parser = _command(
        commands,
        "apply",
        "write corrected columns, row for row",
        "pyqmap apply photons.qmap 'sim/*.root' -o friends --key run luminosityBlock event \\\n"
        "      --column pt=Photon_pt --column r9=Photon_r9 --keep 'Photon_*'",
        "MAP IN... -o OUT [options]",
    )
    add = parser.add_argument
    add("map", metavar="MAP", type=Path, help="a file that pyqmap fit wrote")
    add("inputs", metavar="IN", nargs="+", help="files or globs")
    add(
        "-o",
        "--output",
        metavar="OUT",
        required=True,
        help="a file; with several inputs a folder, where a second run adds only what is missing",
    )
    add("--replicas", action="store_true", help="add a corrected column for each replica of MAP")
    add("--variations", action="store_true", help="add one for each variation of MAP")
    add("--covered", action="store_true", help="add pyqmap_covered: whether MAP covers an object")
    add("--keep", metavar="GLOB", nargs="+", action="extend", help="columns to copy to the output")
    add_flags(parser, "apply")


def _closure(commands: Any) -> None:
    parser = _command(
        commands,
        "closure",
        "check a map against data, on rows that it was not fitted to",
        "pyqmap closure photons.qmap sim_test.root data_test.root -o report.html",
        "MAP SIM DATA [options]\n       %(prog)s MAP --job FILE [options]",
    )
    add = parser.add_argument
    add("map", metavar="MAP", type=Path, help="a file that pyqmap fit wrote")
    add(
        "-o",
        "--output",
        metavar="HTML",
        help="the report to write (default: report.html, or none with --json)",
    )
    add("--json", action="store_true", help="print the metrics as JSON")
    add("--strict", action="store_true", help=_STRICT)
    add(
        "--replicas",
        action="store_true",
        help="if MAP holds no replicas, use those that an earlier release wrote beside it",
    )
    add_job_file(parser)
    add_flags(parser, "closure")


def _impact(commands: Any) -> None:
    parser = _command(
        commands,
        "impact",
        "show what a map does to a sample without data, such as a signal",
        "pyqmap impact photons.qmap 'signal/*.root' -o impact.html --weight genWeight \\\n"
        "      --cut 'tight=r9 > 0.9 && iso < 2'",
        "MAP FILES... [options]",
    )
    add = parser.add_argument
    add("map", metavar="MAP", type=Path, help="a file that pyqmap fit wrote")
    add("files", metavar="FILES", nargs="+", help="the sample's files or globs")
    add(
        "-o",
        "--output",
        metavar="HTML",
        help="the report to write (default: impact.html, or none with --json)",
    )
    add("--json", action="store_true", help="print the metrics as JSON")
    add("--weight", metavar="EXPR", help="the sample's weights; with --job, by default sim-weight")
    add_job_file(parser)
    add_flags(parser, "impact")


def _info(commands: Any) -> None:
    summary = "describe a map, or this installation"
    parser = _command(
        commands, "info", summary, "pyqmap info photons.qmap", "[MAP] [--json | --job]"
    )
    parser.add_argument("map", metavar="MAP", nargs="?", type=Path, help="the map to describe")
    add = parser.add_mutually_exclusive_group().add_argument
    add("--json", action="store_true", help="print JSON")
    add("--job", action="store_true", help="print a job file that fits the map again")


def _config(commands: Any) -> None:
    parser = _command(
        commands,
        "config",
        "print what a compiler needs to use pyqmap's C++ library",
        "g++ -std=c++17 main.cpp $(pyqmap config --cflags --ldflags)\n"
        '  cmake -S . -B build -Dpyqmap_DIR="$(pyqmap config --cmake)"',
        "[--cflags] [--ldflags] | --cmake",
    )
    add = parser.add_argument
    add("--cflags", action="store_true", help="the flags that find the headers")
    add("--ldflags", action="store_true", help="the flags that link the library, and find it later")
    add("--cmake", action="store_true", help="the folder of the CMake package")
