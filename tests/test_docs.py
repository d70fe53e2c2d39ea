"""Run the examples of the README and the docs, a page at a time, and follow their links."""

import re
import tomllib

import pytest
from programs import ROOT, blocks

import pyqmap

PAGES = [ROOT / "README.md", ROOT / "CHANGELOG.md", *sorted((ROOT / "docs").glob("*.md"))]
IN_FRAMEWORKS = "applying.md", "recipes.md", "tag-and-probe.md"  # tests/frameworks runs these


def name_of(page):
    return page.name


def prose(page):
    return re.sub(r"```.*?```", "", page.read_text(encoding="utf-8"), flags=re.S)


def anchors(page):
    """Those of its headings, and of the API reference's entries."""
    headings = re.findall(r"^#+ (.+)", prose(page), re.M)
    found = [re.sub(r"[ -]+", "-", re.sub(r"[^\w -]", "", own.lower())) for own in headings]
    return found + re.findall(r"^::: (.+)", prose(page), re.M)


@pytest.mark.parametrize(
    "page", [p for p in PAGES if blocks("python", p) and p.name not in IN_FRAMEWORKS], ids=name_of
)
def test_examples_run(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    namespace = {"__name__": "example"}
    for number, source in enumerate(blocks("python", page), start=1):
        exec(compile(source, f"{page.name}, example {number}", "exec"), namespace)


@pytest.mark.parametrize("page", [p for p in PAGES if blocks("toml", p)], ids=name_of)
def test_job_files_and_their_parts_load(page, tmp_path):
    rest = 'x = ["in_crack"]\ny = ["r9", "width", "iso", "tracks"]\nsim = "s"\ndata = "d"\n'
    for text in blocks("toml", page):
        (tmp_path / "job.toml").write_text(text if "y" in tomllib.loads(text) else rest + text)
        assert pyqmap.Job.load(tmp_path / "job.toml").y


@pytest.mark.parametrize("page", PAGES, ids=name_of)
def test_links_lead_somewhere(page):
    for name, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", prose(page)):
        target = page.parent / name if name else page
        assert target.exists()
        assert not anchor or anchor in anchors(target), f"{name}#{anchor}"


def test_the_api_reference_has_every_public_name():
    page = prose(ROOT / "docs/api.md")
    assert [name for name in pyqmap.__all__ if not re.search(rf"pyqmap\.{name}\b", page)] == []


def test_the_changelog_opens_with_this_version():
    assert re.search(r"^## (.+)", prose(ROOT / "CHANGELOG.md"), re.M)[1] == pyqmap.__version__
