"""The commands, their arguments and their help."""

import argparse
import io
import os
from collections.abc import Collection, Sequence
from pathlib import Path
from typing import Any, NoReturn

from pyqmap._cli.messages import warn
from pyqmap._cli.paths import output_path
from pyqmap._version import __version__

LEARNERS = "trees", "sqr"

_FILES = """\
files:
  A path or a URL. The suffix gives the format: .root, .parquet, .csv, .tsv or .csv.gz. Write
  file.root:Events where a file holds several trees. Put a glob in quotes.

expressions:
  An EXPR is a column, or arithmetic and logic in NumPy's spelling or ROOT's, in quotes:
  '(pt > 25) & (abs(eta) < 1.44)' or 'pt > 25 && abs(eta) < 1.44'."""


class _Once(argparse.Action):
    """Stores a value, and warns if it replaces one that was given."""

    def __call__(self, parser: Any, options: Any, value: Any, flag: str | None = None) -> None:
        given = vars(options).setdefault("_given", set())
        if flag and self.dest in given:
            warn(f"{flag} is given twice, and only the last one counts")
        given.add(self.dest)
        setattr(options, self.dest, value)


class _Parser(argparse.ArgumentParser):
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


def assignments(
    option: str, items: Sequence[str], names: Collection[str] | None = None
) -> dict[str, str]:
    """The ``NAME=VALUE`` items of an option, where each name is one of `names`, if given."""
    found = {}
    for item in items:
        title, _, rest = item.partition("=")
        is_named = title and title[-1] not in "<>!" and rest and rest[0] != "="
        own = [title] * bool(is_named) if names is None else names
        name = max((n for n in own if item.startswith(f"{n}=")), key=len, default=None)
        if name is None:
            needed = "a name" if names is None else f"one of {', '.join(map(repr, names))}"
            raise ValueError(f"{option} is {item!r}; before an '=' it needs {needed}")
        if name in found:
            raise ValueError(f"{option} sets {name!r} twice; give it once")
        found[name] = item[len(name) + 1 :]
    return found


def encoding_name(name: str) -> str:
    try:
        io.TextIOWrapper(io.BytesIO(), name)
    except LookupError:
        raise _BadValue(f"the encoding {name!r} is unknown; use one such as cp1252") from None
    return name


def _output(text: str) -> Path:
    try:
        return output_path(text)
    except ValueError as error:
        raise _BadValue(error) from None


class _BadValue(argparse.ArgumentTypeError, ValueError):
    """argparse shows the message of no other kind of error."""


def _parser() -> _Parser:
    parser = _Parser(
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
    for add in (_demo, _fit, _apply, _closure, _info, _config):
        add(commands)
    return parser


def _command(commands: Any, name: str, summary: str, examples: str, usage: str) -> _Parser:
    parser: _Parser = commands.add_parser(
        name,
        prog=f"pyqmap {name}",
        usage=f"%(prog)s {usage}",
        help=summary,
        description=f"{summary[0].upper()}{summary[1:]}.",
        epilog=f"example:\n  {examples}" + (f"\n\n{_FILES}" if "[options]" in usage else ""),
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
    _add_samples(parser)
    _add_list(parser, "-y", "COL", "the targets, in chain order")
    _add_list(parser, "-x", "COL", "the controls")
    add = parser.add_argument
    add("-o", "--output", metavar="MAP", type=_output, help="the map to write")
    add("--learner", choices=LEARNERS, help="(default: trees)")
    add("--alphas", metavar="A", nargs="+", type=float, action="extend", help="the levels")
    add("--replicas", metavar="N", type=int, help="also write N bootstrap replicas beside MAP")
    add("--scheduler", metavar="ADDRESS", help="read the files on this Dask cluster")
    add("--note", metavar="TEXT", help="a note that the map keeps")
    add("--seed", metavar="N", type=int, help="for the fit and the hold-out")
    for option, value, meaning in (
        ("--bounds", "LOW:HIGH", "a target's range; either end may be empty"),
        ("--atom", "V,V...", "values that each hold a finite share of the events"),
        ("--step", "V", "the grid of a discrete target"),
    ):
        _add_repeated(parser, option, f"COL={value}", f"{meaning}; or none, or auto (the default)")
    add(
        "--hold-out",
        metavar="SHARE",
        type=float,
        help="keep this share of the rows out of the fit, and write a closure report on them",
    )
    add(
        "--report",
        metavar="HTML",
        type=_output,
        help="where that report goes (default: beside MAP); alone, it holds out 0.2",
    )
    _add_reading(parser)
    _add_force(parser)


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
    _add_reading(parser)
    add("--replicas", action="store_true", help="add a corrected column for each replica of MAP")
    _add_list(parser, "--keep", "GLOB", "columns to copy to the output")
    add("--scheduler", metavar="ADDRESS", help="spread the files over this Dask cluster")
    _add_force(parser)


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
    _add_samples(parser)
    add(
        "-o",
        "--output",
        metavar="HTML",
        type=_output,
        help="the report to write (default: report.html, or none with --json)",
    )
    add("--json", action="store_true", help="print the metrics as JSON")
    add("--replicas", action="store_true", help="take the uncertainty from the replicas of MAP")
    _add_reading(parser)
    _add_force(parser)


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


def _add_samples(parser: _Parser) -> None:
    add = parser.add_argument
    add("sim", metavar="SIM", nargs="?", help="the simulation: a file or a glob")
    add("data", metavar="DATA", nargs="?", help="the data: a file or a glob")
    add("--job", metavar="FILE", type=Path, help="the whole call as TOML; flags beside it win")
    add("--sim-weight", metavar="EXPR", help="the weights in SIM")
    add("--data-weight", metavar="EXPR", help="the weights in DATA")
    _add_repeated(parser, "--cut", "NAME=EXPR", "a cut whose efficiency the report checks")
    _add_repeated(parser, "--derived", "NAME=EXPR", "another quantity for the report")


def _add_reading(parser: _Parser) -> None:
    add = parser.add_argument
    _add_repeated(parser, "--column", "INPUT=EXPR", "defines an input of the map")
    add("--select", metavar="EXPR", help="the rows or objects that count")
    _add_list(parser, "--key", "COL", "integers that identify an event, for atoms and steps")
    add("--encoding", metavar="NAME", type=encoding_name, help="of CSV files (default: UTF-8)")


def _add_force(parser: _Parser) -> None:
    parser.add_argument("--force", action="store_true", help="replace outputs that exist")


def _add_list(parser: _Parser, option: str, item: str, text: str) -> None:
    parser.add_argument(option, metavar=item, nargs="+", action="extend", default=[], help=text)


def _add_repeated(parser: _Parser, option: str, item: str, text: str) -> None:
    parser.add_argument(option, metavar=item, action="append", default=[], help=text)
