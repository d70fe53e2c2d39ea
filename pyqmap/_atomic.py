"""Write a file completely or not at all."""

import errno
import os
import stat
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

_OPEN_FILES = Path("/proc/self/fd")


@contextmanager
def atomic_path(path: str | os.PathLike[str], replace: bool = True) -> Iterator[Path]:
    """A path to write, which replaces `path` if the block ends without an error.

    A file that is replaced keeps its permissions. With `replace=False` an existing `path` raises
    `FileExistsError`, even if it appeared while the block ran.

    Where the file system allows, the file has no name until it is complete, so that even SIGKILL
    leaves nothing. Elsewhere (macOS, NFS) it is a hidden ``.partial`` file beside `path`. The
    yielded path has no telling suffix and is valid in this process only, so errors of the disk
    name `path` instead.
    """
    name = os.fsdecode(path)
    final = Path(os.path.realpath(name))
    if not final.parent.is_dir():
        raise FileNotFoundError(f"cannot write {name}: its folder does not exist")
    is_folder = final.is_dir() or name.endswith(("/", os.sep))
    if is_folder or (final.exists() and not final.is_file()):
        kind = IsADirectoryError if is_folder else FileExistsError
        raise kind(f"cannot write {name}: it is a folder or a device; name a file")
    hidden = final.with_name(f".{final.name[:50]}.{os.urandom(6).hex()}.partial")
    with _errors_naming(name), ExitStack() as cleanup:
        nameless = _open_nameless(final.parent)
        if nameless is not None:
            cleanup.callback(os.close, nameless)
        cleanup.callback(hidden.unlink, missing_ok=True)
        if nameless is None:
            partial = hidden
            hidden.touch(0o600 if final.exists() else 0o666)
        else:
            partial = _OPEN_FILES / str(nameless)
        yield partial
        with partial.open("rb+") as file:
            os.fsync(file.fileno())
        if nameless is not None:
            # Before Python 3.13, only a call with some dir_fd follows the link in /proc.
            os.link(partial, hidden, src_dir_fd=nameless, follow_symlinks=True)
        _put_in_place(hidden, final, replace)


def _put_in_place(hidden: Path, final: Path, replace: bool) -> None:
    if not replace:
        try:
            return os.link(hidden, final)  # which fails if it exists, unlike a rename
        except OSError:  # also on a file system without links
            if final.exists():
                raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
    with suppress(FileNotFoundError):
        status = final.stat()
        with suppress(PermissionError, AttributeError):  # only a member may give it to a group
            os.chown(hidden, -1, status.st_gid)
        hidden.chmod(stat.S_IMODE(status.st_mode))
    hidden.replace(final)
    return None


@contextmanager
def _errors_naming(name: str) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        if not error.errno:
            raise
        raise OSError(error.errno, error.strerror, name) from None


def _open_nameless(folder: Path) -> int | None:
    """The descriptor of a new file that vanishes with the process, if `folder` can hold one."""
    if not hasattr(os, "O_TMPFILE") or not _OPEN_FILES.is_dir():
        return None
    try:
        return os.open(folder, os.O_TMPFILE | os.O_RDWR, 0o666)
    except OSError:  # any cause but a lack of support comes up again with the hidden file
        return None
