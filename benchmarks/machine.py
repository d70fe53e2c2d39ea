"""Name the CPU that a benchmark runs on."""

import re
from pathlib import Path

import pyqmap


def cpu_name():
    """As Linux tells it. A virtual machine may give only a family."""
    fields = dict(re.findall(r"^(.+?)\s*: (.*)$", Path("/proc/cpuinfo").read_text(), re.M))
    name, family, model = map(fields.get, ("model name", "cpu family", "model"))
    return f"{name} (family {family}, model {model}), {pyqmap.backends()[0]}"
