"""The installed C library, through ctypes."""

import ctypes
import sys
from ctypes import POINTER, byref, c_char_p, c_size_t, c_void_p
from functools import cache, partial

import numpy as np

from pyqmap import _storage
from pyqmap._extension import library_prefix

OK, BAD_ARGUMENT, CANNOT_READ, NOT_A_MAP, NEWER_FORMAT, DAMAGED, NO_MEMORY = range(7)
FILE = {"darwin": "lib/libpyqmap.dylib", "win32": "bin/pyqmap.dll"}.get(sys.platform)


@cache
def function(name):
    columns = ctypes.c_int, c_void_p, c_size_t, c_void_p, c_void_p, c_void_p, c_size_t
    result, *arguments = {
        "last_error": (c_char_p,),
        "load": (ctypes.c_int, c_char_p, c_void_p),
        "from_bytes": (ctypes.c_int, c_char_p, c_size_t, c_void_p),
        "free": (None, c_void_p),
        "n_inputs": (c_size_t, c_void_p),
        "n_targets": (c_size_t, c_void_p),
        "input": (c_void_p, c_void_p, c_size_t, POINTER(c_size_t)),
        "target": (c_void_p, c_void_p, c_size_t, POINTER(c_size_t)),
        "n_replicas": (c_size_t, c_void_p),
        "n_variations": (c_size_t, c_void_p),
        "variation_name": (c_char_p, c_void_p, c_size_t),
        "replica": (ctypes.c_int, c_void_p, c_size_t, c_void_p),
        "variation": (ctypes.c_int, c_void_p, c_char_p, c_void_p),
        "code": (ctypes.c_int, c_void_p, c_char_p, c_char_p, c_void_p),
        "covers": (ctypes.c_int, c_void_p, c_void_p, c_void_p),
        "map_event": (ctypes.c_int, c_void_p, c_void_p, c_void_p, c_void_p, c_size_t),
        "map_events": columns,
        "map_events_float": columns,
    }[name]
    found = ctypes.CDLL(library_prefix() / (FILE or "lib/libpyqmap.so"))[f"pyqmap_{name}"]
    found.restype, found.argtypes = result, arguments
    return found


class Refusal(ValueError):
    def __init__(self, status):
        super().__init__(function("last_error")().decode())
        self.status = status


def call(name, *arguments):
    if status := function(name)(*arguments):
        raise Refusal(status)


def pointers(columns):
    return (c_void_p * len(columns))(*(column.ctypes.data for column in columns))


class Map:
    """From a file's content, from a path, or from the handle of a member of `owner`."""

    def __init__(self, source, owner=None):
        self.handle, self._owner, self._free = c_void_p(), owner, function("free")
        if owner:
            self.handle = source
        elif isinstance(source, bytes):
            call("from_bytes", source, len(source), byref(self.handle))
        else:
            call("load", bytes(source), byref(self.handle))
        self.inputs, self.targets = self._names("input"), self._names("target")
        self.n_replicas = function("n_replicas")(self.handle)
        indices = range(function("n_variations")(self.handle))
        self.variations = tuple(
            function("variation_name")(self.handle, i).decode() for i in indices
        )

    def __del__(self):
        if not self._owner:
            self._free(self.handle)

    def replica(self, index=0):
        call("replica", self.handle, index, byref(handle := c_void_p()))
        return Map(handle, self)

    def variation(self, name):
        call("variation", self.handle, name.encode(), byref(handle := c_void_p()))
        return Map(handle, self)

    def map_events(self, columns, key=(), results=None):
        """All columns are float64, or all are float32."""
        results = results or [np.empty_like(columns[0]) for _ in self.targets]
        name = "map_events_float" if columns[0].dtype == np.float32 else "map_events"
        arrays = map(pointers, (columns, results, key))
        call(name, self.handle, len(columns[0]), *arrays, len(key))
        return results

    def map_event(self, values, key=(), results=None):
        values, key = np.asarray(values, float), np.array(key, np.int64)
        results = np.empty(len(self.targets)) if results is None else results
        call("map_event", self.handle, *pointers([values, results, key]), len(key))
        return results

    def covers(self, values):
        values, covered = np.array(values, float), ctypes.c_int()
        call("covers", self.handle, values.ctypes.data, byref(covered))
        return bool(covered.value)

    def code(self, control, label):
        code = ctypes.c_double()
        call("code", self.handle, control.encode(), label.encode(), byref(code))
        return code.value

    def _names(self, kind):
        names, length = [], c_size_t()
        for index in range(function(f"n_{kind}s")(self.handle)):
            address = function(kind)(self.handle, index, byref(length))
            names.append(ctypes.string_at(address, length.value).decode(errors="surrogatepass"))
        return tuple(names)


def both_accept(content):
    """Whether Python and C++ accept a file and all its members.

    They must agree on each of those, and on the kind of refusal too.
    """
    ours, theirs = _outcomes(_in_c, content), _outcomes(_in_python, content)
    kinds = [
        [found.partition(":")[0] if isinstance(found, str) else found for found in outcomes]
        for outcomes in (ours, theirs)
    ]
    assert kinds[0] == kinds[1], f"C++ and Python disagree: {ours} and {theirs}"
    return not any(isinstance(found, str) for found in ours)


def _in_c(content):
    loaded = Map(content)
    replicas = [partial(loaded.replica, index) for index in range(loaded.n_replicas)]
    variations = [partial(loaded.variation, name) for name in loaded.variations]
    return loaded.inputs, loaded.variations, [*replicas, *variations]


def _in_python(content):
    model, members, _ = _storage.from_bytes(content, "the map in memory")
    variations = members.variations
    return model.inputs, tuple(variations), [*members.replicas, *variations.values()]


def _outcomes(load, content):
    """For the map and then for each member: what was read, or the words of the refusal."""
    try:
        inputs, names, members = load(content)
    except ValueError as error:
        return [str(error)]
    outcomes = [(inputs, names)]
    for member in members:
        try:
            outcomes.append(member().inputs)
        except ValueError as error:
            outcomes.append(str(error))
    return outcomes
