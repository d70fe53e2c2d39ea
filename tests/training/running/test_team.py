"""The threads that the steps of a fit borrow."""

import threading
import time
from concurrent.futures import CancelledError
from itertools import count, islice

import pytest

from pyqmap._training.running.team import side_by_side, streamed, using_threads

PATIENCE = 30  # seconds, after which a test fails and no longer waits


@pytest.mark.parametrize("threads", [1, 2, 5])
def test_nested_steps_keep_their_order_and_the_number_of_threads(threads):
    working, counts = set(), []

    def work(number):
        working.add(number)
        time.sleep(0.001 * (number % 3))
        counts.append(len(working))
        working.remove(number)
        return number

    before = set(threading.enumerate())
    with using_threads(threads):
        found = side_by_side(lambda k: list(streamed(work, range(k, k + 10))), range(0, 70, 10))
    assert [number for own in found for number in own] == list(range(70))
    assert max(counts) <= threads
    assert set(threading.enumerate()) <= before


@pytest.mark.parametrize("long_one", [0, 1])
def test_the_last_call_gets_the_threads_that_the_others_have_left(long_one):
    def work(number):
        seen, deadline = set(), time.monotonic() + PATIENCE
        while number == long_one and len(seen) < 2 and time.monotonic() < deadline:
            seen = set(side_by_side(lambda _: time.sleep(0.01) or threading.get_ident(), range(2)))
        return len(seen)

    with using_threads(2):
        assert side_by_side(work, range(2))[long_one] == 2


def test_a_series_is_read_by_the_caller_alone_and_only_a_little_ahead():
    readers = []
    endless = (readers.append(threading.get_ident()) or number for number in count())
    with using_threads(3):
        for number, result in enumerate(islice(streamed(time.sleep, (0 for _ in endless)), 50)):
            assert result is None
            assert len(readers) <= number + 12
    assert set(readers) == {threading.get_ident()}


def test_the_error_of_the_earliest_call_is_raised():
    def fail(number):
        time.sleep(0.05 if number == 0 else 0)
        raise ValueError(f"call {number}")

    with using_threads(4), pytest.raises(ValueError, match="call 0"):
        side_by_side(fail, range(8))


def test_ctrl_c_waits_for_no_helper_and_ends_its_work():
    has_begun, has_stopped, caller = threading.Event(), threading.Event(), threading.get_ident()

    def work(_):
        if threading.get_ident() == caller:
            has_begun.wait(PATIENCE)
            raise KeyboardInterrupt
        has_begun.set()
        try:
            list(streamed(time.sleep, [0.01] * 100 * PATIENCE))
        except CancelledError:
            has_stopped.set()

    with pytest.raises(KeyboardInterrupt), using_threads(2):
        side_by_side(work, range(2))
    assert has_stopped.wait(PATIENCE)
