"""Let several fits take turns, so that one pass over the rows answers them all."""

import threading
from collections.abc import Callable, Sequence
from concurrent.futures import CancelledError
from queue import SimpleQueue
from typing import Any, TypeVar

from pyqmap._parts import Sums
from pyqmap._training.blas import limit_this_thread
from pyqmap._training.learner import Ask, Question

Result = TypeVar("Result")


class _Turn:
    """A job on a thread of its own, which runs only while `resume` waits for it."""

    def __init__(self, job: Callable[[Ask], Any]) -> None:
        self._inbox, self._outbox = SimpleQueue[Any](), SimpleQueue[tuple[str, Any]]()
        self.questions: Sequence[Question] | None = []
        self.result: Any = None
        threading.Thread(target=self._run, args=[job], name="pyqmap-fit").start()

    def resume(self, answers: list[Sums]) -> None:
        self._inbox.put(answers)
        kind, value = self._outbox.get()
        if kind == "error":
            raise value
        self.questions, self.result = (value, None) if kind == "questions" else (None, value)

    def abandon(self) -> None:
        self._inbox.put(None)

    def _run(self, job: Callable[[Ask], Any]) -> None:
        limit_this_thread()
        try:
            self._answers()
            self._outbox.put(("result", job(self._ask)))
        except BaseException as error:
            self._outbox.put(("error", error))

    def _ask(self, questions: Sequence[Question]) -> list[Sums]:
        self._outbox.put(("questions", questions))
        return self._answers()

    def _answers(self) -> list[Sums]:
        if (answers := self._inbox.get()) is None:
            raise CancelledError
        return answers  # type: ignore[no-any-return]


def in_turns(jobs: Sequence[Callable[[Ask], Result]], answer: Ask) -> list[Result]:
    """Each job's result. The passes run on the caller's thread, where Ctrl-C reaches them."""
    turns = list(map(_Turn, jobs))
    try:
        while waiting := [turn for turn in turns if turn.questions is not None]:
            questions = [question for turn in waiting for question in turn.questions or ()]
            answers = iter(answer(questions) if questions else ())
            for turn in waiting:
                turn.resume([next(answers) for _ in turn.questions or ()])
    finally:
        for turn in turns:
            turn.abandon()
    return [turn.result for turn in turns]
