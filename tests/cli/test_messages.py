"""The library names arguments, and the command line alone speaks of flags."""

import ast
import re
from pathlib import Path

import pytest

import pyqmap
from pyqmap._cli.messages import in_flags


@pytest.mark.parametrize(
    ("message", "expected"),
    [
        ("`x` and `hold_out`", "-x and --hold-out"),
        ("the map's file exists; use `force=True`", "the map's file exists; use --force"),
        ("pass `key=...`, such as", "pass --key, such as"),
        ("as in `encoding='utf-16'`", "as in --encoding utf-16"),
        ("`cut['tight']` 'a > 1'", "--cut tight 'a > 1'"),
        ("""with `column={"it's": ...}`""", "with --column it's=..."),
        ("`select` '`x` > `key`' keeps nothing", "--select '`x` > `key`' keeps nothing"),
        ("""`select` "`x` > 'a'" and `key`""", """--select "`x` > 'a'" and --key"""),
        ("no`x`.root is empty", "no`x`.root is empty"),
        ("seed=1/x=2/a.root is empty", "seed=1/x=2/a.root is empty"),
    ],
)
def test_arguments_become_flags_and_the_users_text_stays(message, expected):
    assert in_flags(message) == expected


def test_no_text_of_the_library_has_a_flag():
    package, found = Path(pyqmap.__file__).parent, []
    for path in package.rglob("*.py"):
        if path.relative_to(package).parts[0] not in ("_cli", "_demo"):
            nodes = ast.walk(ast.parse(path.read_text("utf-8")))
            texts = (n.value for n in nodes if isinstance(n, ast.Constant) and type(n.value) is str)
            found += [text for text in texts if re.search(r"(?<![\w(-])--(?!upgrade)[a-z{]", text)]
    assert found == []


@pytest.mark.parametrize("line", ["fit a b {} -y y -o o.qmap", "info {}", "fit --job j.toml"])
def test_no_error_shows_a_urls_password_or_query(shell, line):
    url = "http://me:SECRET@127.0.0.1/a.root?token=SECRET"
    Path("j.toml").write_text(f'sim = "{url}')
    assert "SECRET" not in shell.refused(line.format(url))
