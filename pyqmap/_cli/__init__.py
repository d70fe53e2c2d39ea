"""The command line: arguments and files in, files out."""

import argparse
from collections.abc import Sequence
from pathlib import Path


def main(argv: Sequence[str] | None = None) -> int:
    from pyqmap._cli import demo

    parser = argparse.ArgumentParser(prog="pyqmap")
    command = parser.add_subparsers(required=True).add_parser("demo")
    command.add_argument("folder", metavar="DIR", nargs="?", type=Path, default="pyqmap-demo")
    demo.run(parser.parse_args(argv).folder)
    return 0
