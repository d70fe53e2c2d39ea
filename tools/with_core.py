"""Run a module with another build of the extension in place of the installed one.

python tools/with_core.py FOLDER MODULE [ARGUMENT...]
"""

import importlib.machinery
import importlib.util
import runpy
import sys
from pathlib import Path

# The editable install's importer would hide the sources from a fuzzer.
sys.meta_path[:] = [finder for finder in sys.meta_path if "editable" not in type(finder).__module__]
sys.path.insert(0, str(Path(__file__).resolve().parents[1]))

folder, *sys.argv = sys.argv[1:]
spec = importlib.machinery.PathFinder.find_spec("pyqmap._core", [folder])
if spec is None:
    sys.exit(f"{folder} holds no build of pyqmap._core")
sys.modules[spec.name] = core = importlib.util.module_from_spec(spec)
spec.loader.exec_module(core)
runpy.run_module(sys.argv[0], run_name="__main__", alter_sys=True)
