"""Let several jobs take turns, so that one reading of a large sample answers all of them."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import Future
from typing import Any, TypeVar

from pyqmap._training.running.team import waiting

Question = TypeVar("Question")
Result = TypeVar("Result")


class Turns:
    """Of `n_jobs` in all, `at_once` are under way, each on a thread. Only one works at a time.

    A job works until it asks a question, and then waits. The last one to ask answers the
    questions of all.
    """

    def __init__(self, n_jobs: int, at_once: int) -> None:
        self._at_once, self._unfinished = at_once, n_jobs
        self._turn = threading.Condition()  # held by the job that is working
        self._waiting: list[tuple[Sequence[Any], Future[list[Any]]]] = []

    def take_part(self, job: Callable[[], Result]) -> Result:
        """Run one of the jobs on this thread."""
        with self._turn:
            result = job()
            self._unfinished -= 1
            self._turn.notify_all()
        return result

    def ask(
        self,
        questions: Sequence[Question],
        answer: Callable[[Sequence[Question]], list[Result]],
        report: Callable[[], None],
    ) -> list[Result]:
        """`answer(questions)`, from one call of `answer` for the questions of all jobs under way.

        If another job fails, this one waits until `report` raises to say that the fit has ended.
        """
        own = Future[list[Result]]()
        self._waiting.append((questions, own))
        with waiting():
            while not self._turn.wait_for(lambda: own.done() or self._have_all_asked(), 0.5):
                report()
        if not own.done():
            asking, self._waiting = self._waiting, []
            answers = iter(answer([question for asked, _ in asking for question in asked]))
            for asked, future in asking:
                future.set_result([next(answers) for _ in asked])
            self._turn.notify_all()
        return own.result()

    def _have_all_asked(self) -> bool:
        return len(self._waiting) == min(self._at_once, self._unfinished)
