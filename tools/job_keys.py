"""Write the manual's tables of a job's keys, from `pyqmap/_jobs/schema.py`.

python tools/job_keys.py
"""

import re
from pathlib import Path

from pyqmap._cli.messages import flag_of
from pyqmap._jobs.schema import KEYS, JobSample, in_file, keys_of

PAGE = Path(__file__).resolve().parents[1] / "docs/jobs.md"


def usage(name, key):
    if key.kind.shape == "samples":
        return f"`{key.placeholder}`"
    if not key.has_flag:
        return "None"
    dots = "..." if key.kind.shape == "list" else ""
    return "`" + f"{flag_of(name)} {key.placeholder}{dots}".strip() + "`"


def tables():
    """The rows of each table, by its heading."""
    return {
        "| Key | Flag | Meaning | Commands |": [
            [f"`{in_file(name)}`", usage(name, key), key.sentence, ", ".join(key.commands)]
            for name, key in KEYS.items()
        ],
        "| Key of a sample | Meaning |": [
            [f"`{in_file(name)}`", key.sentence] for name, key in keys_of(JobSample).items()
        ],
    }


def with_tables(page):
    for heading, rows in tables().items():
        lines = [heading, "|---" * len(rows[0]) + "|", *(f"| {' | '.join(row)} |" for row in rows)]
        found = re.search(rf"^{re.escape(heading)}\n(\|.*\n)*", page, re.MULTILINE)
        page = page[: found.start()] + "\n".join(lines) + "\n" + page[found.end() :]
    return page


if __name__ == "__main__":
    PAGE.write_text(with_tables(PAGE.read_text("utf-8")), "utf-8")
