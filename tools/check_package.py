"""Install pyqmap as users do, each time in a fresh environment, and run the README's example.

    python tools/check_package.py [wheel] [git] [no-compiler] [oldest]

`wheel` also builds the C++ and C examples against the library that it holds.
`oldest` also runs the tests, with the lowest version that pyproject.toml allows of each dependency
of the build, of the base install and of the extras `files` and `plot`.
"""

import os
import re
import subprocess
import sys
import tempfile
import tomllib
import zipfile
from functools import cache
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
NOTICE = "pyqmap runs on numba"
JITTED = """
import numba
assert numba.njit(lambda kernel: kernel.map_event(50.0, 1.0, 52.0))(qmap.kernel) == one
"""


def run(*command, folder, **environment):
    """Everything that the command prints."""
    inherited = {k: v for k, v in os.environ.items() if k != "PYQMAP_REQUIRE_EXTENSION"}
    output = {"stdout": subprocess.PIPE, "stderr": subprocess.STDOUT, "text": True}
    done = subprocess.run(command, cwd=folder, env=inherited | environment, **output)
    if done.returncode:
        sys.exit(f"{done.stdout}\nfailed: {' '.join(map(str, command))}")
    return done.stdout


@cache
def distributions(scratch):
    """The sdist, and the wheel that is built from it."""
    run(sys.executable, "-m", "build", "--outdir", scratch / "dist", ROOT, folder=scratch)
    [sdist], [wheel] = (scratch.glob(f"dist/*{suffix}") for suffix in (".tar.gz", ".whl"))
    with zipfile.ZipFile(wheel) as archive:
        held = {name for name in archive.namelist() if not re.search(r"\.dist-info/|/$", name)}
    sources = set(run("git", "ls-files", "pyqmap", folder=ROOT).split())
    built = [
        r"_core\..*\.(so|pyd)",
        r"_library/include/pyqmap/pyqmap\.h(pp)?",
        r"_library/lib/cmake/pyqmap/pyqmap(Config|Targets).*\.cmake",
        r"_library/(bin|lib)/(lib)?pyqmap\.\w+",
    ]
    if others := [n for n in held ^ sources if not re.fullmatch(f"pyqmap/({'|'.join(built)})", n)]:
        sys.exit(f"the wheel should hold the sources, the extension and the library; see {others}")
    return sdist, wheel


def oldest_versions():
    settings = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))
    project, tools = settings["project"], settings["build-system"]["requires"]
    extras = project["optional-dependencies"]
    floors = tools + project["dependencies"] + extras["files"] + extras["plot"]
    return [floor.replace(">=", "==") for floor in floors]


def requirements(route, scratch):
    if route == "git":
        return [f"git+{ROOT.as_uri()}"]
    if route == "oldest":
        return [*oldest_versions(), "cmake", "hypothesis", "ninja", "pandas<3", "polars", "pytest"]
    sdist, wheel = distributions(scratch)
    return [f"{wheel}[plot]", "cmake", "hypothesis", "pytest"] if route == "wheel" else [sdist]


def check(route, scratch):
    (folder := scratch / route).mkdir()
    python = folder / "venv/bin/python"
    run(sys.executable, "-m", "venv", "venv", folder=folder)
    compiler = {"CXX": str(folder / "absent")} if route == "no-compiler" else {}
    install = python, "-m", "pip", "install", "--no-compile", *requirements(route, scratch)
    run(*install, folder=folder, **compiler)
    if route == "oldest":  # built by the tools that were just installed
        build = python, "-m", "pip", "install", "--no-compile", "--no-build-isolation", ROOT
        run(*build, folder=folder, PYQMAP_REQUIRE_EXTENSION="1")

    readme = (ROOT / "README.md").read_text(encoding="utf-8")
    examples = re.findall(r"^```python\n(.*?)^```", readme, re.M | re.S)
    script = "\n".join([*examples, JITTED, "print(pyqmap.backends())"])
    (folder / "example.py").write_text(script, encoding="utf-8")
    printed = run(python, "example.py", folder=folder)
    if printed.count(NOTICE) != bool(compiler) or ("cpp-baseline" in printed) == bool(compiler):
        sys.exit(f"{printed}\n{route}: the backends or the notices of numba are not as expected")
    print(f"{route}: the README's example ran, with {printed.splitlines()[-1]}", flush=True)

    if route == "wheel":
        tests = python, "-m", "pytest", "-q", ROOT / "tests/library/test_config.py"
        print(run(*tests, folder=folder).splitlines()[-1])
    if route == "oldest":
        names = "engine", "storage", "tables", "cli", "validation", "compatibility", "library"
        names += "expressions", "files", "jobs", "model"
        names += "training/boosters", "training/running", "training/test_fit.py", "test_extras.py"
        areas = (ROOT / "tests" / name for name in names)
        options = "-q", "-k", "not SQR and not sqr", "-W", "ignore::DeprecationWarning"
        tests = python, "-m", "pytest", *options, *areas
        print(run(*tests, folder=folder).splitlines()[-1])


if __name__ == "__main__":
    routes = sys.argv[1:] or ["wheel"]
    if not set(routes) <= {"wheel", "git", "no-compiler", "oldest"}:
        sys.exit(__doc__)
    with tempfile.TemporaryDirectory() as name:
        for route in routes:
            check(route, Path(name))
