"""The C interface gives Python's bits, and an error code where it cannot."""

import os
import threading
from ctypes import byref, c_void_p
from dataclasses import replace

import c_library
import numpy as np
import page_reader
import pytest
from c_library import Map, Refusal, call, function, pointers
from maps import STAGES, built, events_for, random_maps
from member_cases import content_of, with_members
from programs import assert_same_bits

import pyqmap
from pyqmap._storage import to_bytes


def in_c(qmap):
    return Map(to_bytes(qmap._model))


@pytest.mark.parametrize("dtype", [np.float64, np.float32])
@pytest.mark.parametrize("name", STAGES)
def test_columns(name, dtype):
    qmap = built(name).inverse()
    ours, events = in_c(qmap), events_for(qmap, 20_001)
    events["y"][:4] = np.nan, np.inf, 3.4e38, -3.4e38
    for size in 0, 1, 9, 10, 513, 20_001:
        few = {name: column[:size].astype(dtype) for name, column in events.items()}
        for key in [], [np.arange(size) - 5, np.full(size, 2**62)]:
            expected = list(qmap.map_events(few, key=key or None).values())
            assert_same_bits(ours.map_events(list(few.values()), key), expected)


@pytest.mark.slow
def test_random_maps_have_the_bits_of_numba():
    """numba shares no code with the library."""
    for qmap in random_maps():
        ours, events = in_c(qmap), events_for(qmap, 600)
        events["a"][:3] = np.nan, np.inf, 1e-36
        expected = np.array(list(qmap.map_events(events, backend="numba").values()))
        assert_same_bits(ours.map_events(list(events.values())), expected)
        singly = [ours.map_event(row) for row in zip(*events.values(), strict=True)]
        assert_same_bits(np.transpose(singly).copy(), expected)


def test_floats_stay_finite_and_within_bounds():
    qmap = built("bounded").inverse()  # float32(-1.7) lies below -1.7
    events = {name: column.astype(np.float32) for name, column in events_for(qmap, 3000).items()}
    events["y"] = events["y"].clip(-1.6999999, 2.0999999)
    [found] = in_c(qmap).map_events(list(events.values()))
    assert -1.7 <= float(found.min()) < -1.6999999
    assert_same_bits(found, qmap.map_events(events)["y"])

    model = built("plain")._model
    stage = model.stages[0]
    data = replace(stage.data, location=replace(stage.data.location, bias=1e100))
    huge = Map(to_bytes(replace(model, stages=(replace(stage, data=data),))))
    assert (huge.map_events(list(events.values()))[0] == np.finfo(np.float32).max).all()


def test_results_may_replace_inputs():
    qmap = built("chain")
    ours, columns = in_c(qmap), list(events_for(qmap, 20_000).values())
    expected, row = np.array(ours.map_events(columns)), np.array(columns)[:, 7].copy()
    assert_same_bits(ours.map_events(columns, results=columns[2:]), expected)
    assert_same_bits(ours.map_event(row, results=row[2:]), expected[:, 7].copy())


@pytest.mark.parametrize(
    "name",
    [
        "",
        "p\u209c \U0001d6c8",
        'a"\\/\n\0b',
        "\ud800",
        "\ud7ff\udfff",
        *("y" * n for n in (51, 52, 60)),
    ],
)
def test_any_name_keeps_its_spelling_and_its_draws(name):
    """The last three end the draws' text around the end of a block of SHA-256."""
    model = built("step")._model
    stage = replace(model.stages[0], target=replace(model.stages[0].target, name=name))
    qmap = pyqmap.QuantileMap(replace(model, stages=(stage,)))
    ours, events = in_c(qmap), events_for(qmap, 300)
    assert (ours.inputs, ours.targets) == (("a", "b", name), (name,))
    expected = qmap.map_events(events, backend="numba")[name]
    assert_same_bits(ours.map_events(list(events.values()))[0], expected)


def test_each_cause_has_its_code_and_names_the_file(tmp_path):
    content = to_bytes(built("one level")._model)
    (tmp_path / "folder").mkdir()
    for name, written, status, reason in [
        ("absent", None, c_library.CANNOT_READ, "cannot be read: No such file"),
        ("folder", None, c_library.CANNOT_READ, "cannot be read"),
        ("foreign", b"pt,eta\n25.0,1.5\n", c_library.NOT_A_MAP, "is not a pyqmap map"),
        ("empty", b"", c_library.DAMAGED, "is damaged"),
        ("short", content[:-1], c_library.DAMAGED, "is damaged"),
        (
            "newer",
            page_reader.signed(content.replace(b"format 3", b"format 9", 1)),
            c_library.NEWER_FORMAT,
            "is in a newer format (9)",
        ),
    ]:
        if written is not None:
            (tmp_path / name).write_bytes(written)
        handle = c_void_p(1)
        with pytest.raises(Refusal) as caught:
            call("load", bytes(tmp_path / name), byref(handle))
        assert (caught.value.status, handle.value) == (status, None)
        assert str(caught.value).startswith(f"{tmp_path / name} {reason}")


@pytest.mark.skipif(not hasattr(os, "mkfifo"), reason="this platform has no named pipes")
def test_a_map_can_come_through_a_pipe(tmp_path):
    os.mkfifo(pipe := tmp_path / "pipe")
    writer = threading.Thread(target=pipe.write_bytes, args=[to_bytes(built("chain")._model)])
    writer.start()
    assert Map(pipe).targets == ("y", "z", "w")
    writer.join()


def test_null_pointers_are_named():
    ours, column, out = in_c(built("plain")), np.zeros(3), byref(c_void_p())
    at, columns = column.ctypes.data, pointers([column] * 3)
    for name, arguments, null in [
        ("load", (None, out), "path"),
        ("load", (b"file", None), "map"),
        ("from_bytes", (None, 1, out), "data"),
        ("replica", (None, 0, out), "map"),
        ("replica", (ours.handle, 0, None), "replica"),
        ("variation", (None, b"up", out), "map"),
        ("variation", (ours.handle, None, out), "name"),
        ("variation", (ours.handle, b"up", None), "variation"),
        ("covers", (None, at, at), "map"),
        ("covers", (ours.handle, None, at), "values"),
        ("covers", (ours.handle, at, None), "covered"),
        ("map_event", (None, at, at, None, 0), "map"),
        ("map_event", (ours.handle, None, at, None, 0), "values"),
        ("map_event", (ours.handle, at, None, None, 0), "results"),
        ("map_event", (ours.handle, at, at, None, 1), "key"),
        ("map_events", (ours.handle, 3, None, columns, None, 0), "inputs"),
        ("map_events", (ours.handle, 3, (c_void_p * 3)(at, at), columns, None, 0), "inputs[2]"),
        ("map_events_float", (ours.handle, 3, columns, columns, None, 2), "key"),
    ]:
        assert function(name)(*arguments) == c_library.BAD_ARGUMENT
        assert function("last_error")().decode() == f"{null} is a null pointer"
    assert function("input")(ours.handle, 3, None) is None
    assert function("target")(ours.handle, 1, None) is None


@pytest.mark.parametrize("size", [-1, -(2**31), -(2**63), 2**62, 2**41])
def test_negative_and_absurd_sizes_are_named(size):
    ours, column, out = in_c(built("step")), np.zeros(3), byref(c_void_p())
    at, columns = column.ctypes.data, pointers([column] * 3)
    for name, arguments, wrong, most in [
        ("from_bytes", (to_bytes(built("step")._model), size, out), "size", 2**40),
        ("map_event", (ours.handle, at, at, at, size), "key_size", 65536),
        ("map_events", (ours.handle, size, columns, columns, None, 0), "n", 2**40),
        ("map_events_float", (ours.handle, size, columns, columns, None, 0), "n", 2**40),
        ("map_events", (ours.handle, 3, columns, columns, columns, size), "key_size", 65536),
    ]:
        assert function(name)(*arguments) == c_library.BAD_ARGUMENT
        message = function("last_error")().decode()
        assert message == f"{wrong} is {size}; use a number from 0 to {most}"


def test_a_member_that_is_absent_is_named():
    ours = Map(content_of(with_members(levels=3)))
    member = ours.variation("frozen")
    for ask, message in [
        (lambda: ours.replica(2), "no replica 2; its replicas are 0 to 1"),
        (lambda: ours.replica(-1), "no replica -1; its replicas are 0 to 1"),
        (lambda: ours.variation("Frozen"), "no variation 'Frozen'; it has frozen, Other_2"),
        (lambda: member.replica(0), "no replica 0; it has none"),
        (lambda: member.variation("frozen"), "no variation 'frozen'; it has none"),
    ]:
        with pytest.raises(Refusal, match=message) as refusal:
            ask()
        assert refusal.value.status == c_library.BAD_ARGUMENT
    assert function("variation_name")(ours.handle, 2) is None


def test_a_keyless_call_warns_once_without_a_continuous_control(capfd):
    model = replace(built("step")._model, has_continuous_control=False)
    ours = Map(content_of(pyqmap.QuantileMap(model, [model])))
    ours.map_event([1, 2, 3], key=[4]), in_c(built("step")).map_event([1, 2, 3])
    assert capfd.readouterr().err == ""
    ours.map_event([1, 2, 3]), ours.map_events([np.zeros(5)] * 3)
    ours.replica(0).map_event([1, 2, 3])
    assert capfd.readouterr().err.count("pass a key") == 1
