"""BLAS has one thread while any fit runs, and its own number afterwards."""

import threading
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from fit_samples import fit, pair
from threadpoolctl import ThreadpoolController

import pyqmap


@pytest.fixture
def blas_threads():
    if not (blas := ThreadpoolController().select(user_api="blas")):
        pytest.skip("this BLAS has no setting for its threads")
    # A fit limits NumPy's library. Another, such as SciPy's, may have been loaded since.
    original = blas.limit(limits=2)
    with blas.limit(limits=2):  # threadpoolctl ignores other threads until this one leaves a block
        pass
    yield lambda: min(library["num_threads"] for library in blas.info())
    with original:
        pass


def watch_eigh(monkeypatch, watcher):
    eigh = np.linalg.eigh

    def watched(matrices):
        watcher()
        return eigh(matrices)

    monkeypatch.setattr(np.linalg, "eigh", watched)


def test_the_limit_reaches_every_task_and_is_lifted(blas_threads, monkeypatch):
    seen = {}
    watch_eigh(monkeypatch, lambda: seen.setdefault(threading.get_ident(), blas_threads()))
    pyqmap.bootstrap(*pair(100), x="a", y="y", replicas=3, threads=2)
    assert set(seen.values()) == {1}
    assert blas_threads() == 2


def test_the_limit_holds_when_the_first_of_two_fits_ends(blas_threads, monkeypatch):
    first_began, second_began, first_ended = (threading.Event() for _ in range(3))
    seen = []

    def watcher():
        if first_began.is_set() and not second_began.is_set():
            second_began.set()  # the first fit is still waiting, so this is the second
            first_ended.wait(60)
            seen.append(blas_threads())
        elif not first_began.is_set():
            first_began.set()
            second_began.wait(60)

    watch_eigh(monkeypatch, watcher)
    with ThreadPoolExecutor(2) as pool:
        first = pool.submit(fit, *pair(100))
        first_began.wait(60)
        second = pool.submit(fit, *pair(100))
        first.result()
        first_ended.set()
        second.result()
    assert seen == [1]
    assert blas_threads() == 2
