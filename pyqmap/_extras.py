"""Say which extra brings a missing library."""

from importlib import import_module


def require_torch(purpose: str) -> None:
    try:
        import_module("torch")
    except ImportError as error:
        message = f"{purpose} needs torch; run pip install 'pyqmap[torch]'"
        raise ImportError(message, name="torch") from error
