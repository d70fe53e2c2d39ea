"""`qmap.kernel` inside users' jitted functions."""

import gc
import pickle
import weakref
from concurrent.futures import ThreadPoolExecutor

import numba
import numpy as np
import pytest
from maps import built, events_for
from numba.core.errors import TypingError
from numpy.testing import assert_array_equal
from processes import run_python

import pyqmap


@numba.njit(nogil=True)
def loop(kernel, a, b, y):
    out = np.empty(len(y))
    for event in range(len(y)):
        out[event] = kernel.map_event(a[event], b[event], y[event])
    return out


@pytest.mark.usefixtures("auto_backend")
@pytest.mark.parametrize("name", ["plain", "low atom", "step", "network"])
def test_as_an_argument(name):
    qmap = built(name)
    events = events_for(qmap, 500)
    assert_array_equal(loop(qmap.kernel, *events.values()), qmap.map_events(events)["y"])


@pytest.mark.usefixtures("auto_backend")
@pytest.mark.filterwarnings("ignore:the key .* repeats")  # on purpose
def test_a_chain_with_keys_of_any_width():
    qmap = built("chain")
    events = events_for(qmap, 300)
    run, number = np.full(300, -7, np.int16), np.arange(300, dtype=np.uint64) + np.uint64(2**63)

    @numba.njit
    def both(kernel, rows, run, number):
        out = np.empty((2, 3, len(rows)))
        for event, (a, b, y, z, w) in enumerate(rows):
            out[0, :, event] = kernel.map_event(a, b, y, z, w, key=(run[event], number[event], 3))
            out[1, :, event] = kernel.map_event(a, b, y, z, w, key=run[event])
        return out

    found = both(qmap.kernel, np.column_stack(list(events.values())), run, number)
    for result, key in zip(found, ([run, number, np.full(300, 3)], run), strict=True):
        assert_array_equal(result, list(qmap.map_events(events, key=key).values()))


@pytest.mark.usefixtures("auto_backend")
def test_a_cfunc_keeps_the_map_that_it_captured_alive():
    qmap = built("plain")
    expected, alive = qmap.map_event(0.5, 1, 0.25), weakref.ref(qmap)

    def capture(kernel):
        return numba.cfunc("f8(f4)")(lambda y: kernel.map_event(0.5, True, y, key=None))

    function = capture(qmap.kernel).ctypes
    del qmap
    gc.collect()
    assert alive() is not None
    assert function(0.25) == expected


def test_an_argument_does_not_leak():
    qmap = built("plain")
    alive = weakref.ref(qmap)
    loop(qmap.kernel, *events_for(qmap, 3).values())
    del qmap
    gc.collect()
    assert alive() is None


def test_threads_share_a_kernel():
    qmap = built("low atom")
    events = events_for(qmap, 3000)
    with ThreadPoolExecutor(8) as pool:
        results = list(pool.map(lambda _: loop(qmap.kernel, *events.values()), range(8)))
    assert_array_equal(results, [qmap.map_events(events)["y"]] * 8)


def test_it_pickles_and_works_in_python():
    qmap = built("plain")
    assert pickle.loads(pickle.dumps(qmap.kernel)).map_event(1, 2, 3) == qmap.map_event(1, 2, 3)


@pytest.mark.parametrize(
    ("call", "message"),
    [
        (lambda k: k.map_event(1.0, 2.0), "got 2 values; give 3"),
        (lambda k: k.map_event(1.0, 2.0, "a"), "use numbers"),
        (lambda k: k.map_event(1.0, 2.0, 3.0, key=1.5), "use an integer or a tuple"),
        (lambda k: k.map_event(1.0, 2.0, 3.0, seed=1), "only keyword is key"),
    ],
)
def test_bad_calls_do_not_compile(call, message):
    with pytest.raises(TypingError, match=message):
        numba.njit(call)(built("plain").kernel)


CACHED = """
import numba, pyqmap
kernel = pyqmap.load("map.qmap").kernel

@numba.njit(cache=True)
def by_argument(kernel):
    return kernel.map_event(0.1, 0.2, 0.3)

@numba.njit(cache=True)
def by_global():
    return kernel.map_event(0.1, 0.2, 0.3)

@numba.njit(cache=True)
def by_callee():
    return by_global()

print([by_argument(kernel), by_global(), by_callee(), sum(by_argument.stats.cache_hits.values())])
"""


@pytest.mark.compiles
def test_cached_functions_never_use_an_earlier_map(tmp_path):
    for hits, seed in enumerate([1, 2]):
        built("plain", seed).save(tmp_path / "map.qmap")
        expected = pyqmap.load(tmp_path / "map.qmap").map_event(0.1, 0.2, 0.3)
        assert run_python(CACHED, tmp_path) == str([expected] * 3 + [hits])
