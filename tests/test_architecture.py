"""The architecture page names all that the package holds, and a class's name means one thing."""

import ast
from collections import Counter
from pathlib import Path

import pyqmap

PACKAGE = Path(pyqmap.__file__).parent
PAGE = (Path(__file__).parents[1] / "docs/architecture.md").read_text("utf-8")


def test_the_page_names_every_package_and_top_level_module():
    folders = [path.parent for path in PACKAGE.glob("*/**/__init__.py")]
    names = [f"`{own.name}`" if own.parent == PACKAGE else f"{own.name}/`" for own in folders]
    names += [f"`{path.stem}`" for path in PACKAGE.glob("*.py") if path.stem != "__init__"]
    assert [name for name in names if name not in PAGE] == []


def test_no_two_classes_share_a_name():
    modules = (ast.parse(path.read_text("utf-8")) for path in PACKAGE.rglob("*.py"))
    classes = (node for module in modules for node in module.body if type(node) is ast.ClassDef)
    counts = Counter(node.name.lstrip("_") for node in classes)
    assert [name for name, count in counts.items() if count > 1] == []
