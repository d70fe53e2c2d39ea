"""``pyqmap apply``."""

import signal
import sys
import threading
from argparse import Namespace
from collections.abc import Iterator
from contextlib import contextmanager

from pyqmap._cli.job_flags import given_keys
from pyqmap._cli.messages import report, say
from pyqmap._jobs.applying.plan import Plan
from pyqmap._map import load


def run(options: Namespace) -> int:
    qmap = load(options.map)
    keys = given_keys(options, qmap._model.control_names, [target.name for target in qmap.targets])
    keys |= {name: getattr(options, name) for name in ("keep", "replicas", "variations", "covered")}
    plan = Plan(qmap, options.inputs, options.output, **keys)
    with _exiting_on_signals():
        statuses = [report(error, str(location)) for location, error in plan.carry_out()]

    written = [done.tally.rows for done in plan.done if done.is_new]
    if plan.to_folder:
        say(
            f"{plan.output}: {len(written)} of {len(plan.tasks)} files written "
            f"({sum(written):,} rows), {len(plan.done) - len(written)} done before, "
            f"{len(plan.tasks) - len(plan.done)} failed"
        )
    elif plan.done:
        say(f"{plan.output}: {plan.total('rows'):,} rows written")
    if plan.done:
        outside, objects = plan.uncovered.count, plan.total("objects")
        say(f"{outside:,} of the {objects:,} corrected objects lie outside the map's ranges")
    if plan.done and plan.unused_selection:
        say(f"All objects were corrected. The map was fitted with: {plan.unused_selection}")
    plan.warn_of_findings()
    return max(statuses, default=0)


@contextmanager
def _exiting_on_signals() -> Iterator[None]:
    """Make a batch system's SIGTERM, or a hang-up, unwind like Ctrl-C and so clean up."""
    numbers = [getattr(signal, name) for name in ("SIGTERM", "SIGHUP") if hasattr(signal, name)]
    ours = [number for number in numbers if signal.getsignal(number) == signal.SIG_DFL]
    if threading.current_thread() is not threading.main_thread():
        ours = []
    for number in ours:
        signal.signal(number, lambda received, _: sys.exit(128 + received))
    try:
        yield
    finally:
        for number in ours:
            signal.signal(number, signal.SIG_DFL)
