"""Run a script in a fresh interpreter."""

import os
import subprocess
import sys


def run_python(source, folder, **environment):
    """What the script prints. It is written only once, so that numba may cache its functions."""
    script = folder / "script.py"
    if not script.exists() or script.read_text() != source:
        script.write_text(source)
    done = subprocess.run(
        [sys.executable, script],
        cwd=folder,
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout.strip()
