"""The optional libraries, and which extra brings them."""

from importlib.util import find_spec

EXTRAS = {
    "files": ("awkward", "pyarrow", "uproot"),
    "plot": ("matplotlib", "mplhep"),
    "torch": ("torch",),
    "dask": ("distributed",),
}


def has_extra(extra: str) -> bool:
    return all(map(find_spec, EXTRAS[extra]))


def require_extra(extra: str, purpose: str) -> None:
    if missing := [name for name in EXTRAS[extra] if find_spec(name) is None]:
        message = f"{purpose} needs {missing[0]}; run pip install 'pyqmap[{extra}]'"
        raise ImportError(message, name=missing[0])
