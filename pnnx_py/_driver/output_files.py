"""Writing several files so that they appear together or not at all, and never in the place of an input."""

import contextlib
import os
import sys
import time
from collections.abc import Callable, Iterable, Iterator, Mapping
from pathlib import Path
from typing import IO

from .._errors import OutputError
from . import signals
from .input_files import Inputs, model_file, with_weights

Contents = dict[Path, str | Callable[[IO[bytes]], object]]
NOWHERE = Path(os.devnull)
_BUFFER = 1 << 20  # bytes; the system takes large writes from memory twice as fast as small ones from a mapped file
_PATIENCE = 10  # seconds; renames take far less, so whoever locks a folder for longer has other reasons


def write_together(contents: Contents, inputs: Inputs | None = None) -> dict[Path, int]:
    """All are written under other names first, and renamed only when the last is complete. Gives their sizes."""
    check_outputs(contents, inputs or {})
    drafts = {path: _spare_name(path) for path in contents if path != NOWHERE}

    def remove_drafts() -> None:
        for draft in drafts.values():
            with contextlib.suppress(OSError):
                draft.unlink()

    with signals.before_dying(remove_drafts):
        try:
            sizes = {path: _write_draft(path, draft, contents[path]) for path, draft in drafts.items()}
            with _locked(path.parent for path in drafts), signals.held_back():
                _put_in_place(drafts)
        finally:
            with signals.held_back():
                remove_drafts()
    return sizes


def check_outputs(outputs: Iterable[Path], inputs: Inputs) -> None:
    """Paths are compared by the files that they lead to, whatever links lie on the way."""
    paths = [path for path in outputs if path != NOWHERE]
    taken: set[Path] = set()
    for path in paths:
        place = Path(os.path.realpath(path))
        if _identity(place) and not place.is_file():
            raise OutputError(f"cannot write {path}: it is {'a folder' if place.is_dir() else 'no regular file'}")
        if any(place.is_relative_to(other) or other.is_relative_to(place) for other in taken):
            raise _replaces(path, "another output")
        taken.add(place)
    if existing := {identity: path for path in paths if (identity := _identity(path))}:
        for file, role in with_weights(inputs).items():
            if (identity := _identity(file)) in existing:
                raise _replaces(existing[identity], role)


def check_distinct(model: Path, outputs: Iterable[Path]) -> None:
    check_outputs(outputs, model_file(model))


def _replaces(path: Path, what: str) -> OutputError:
    return OutputError(f"cannot write {path}: it would replace {what}; choose another folder or name")


def _identity(path: Path) -> tuple[int, int] | None:
    """The path is resolved first, as `new/../model.onnx` leads to the model once the folder `new` is made."""
    try:
        status = Path(os.path.realpath(path)).stat()
    except (OSError, ValueError):
        return None
    return status.st_dev, status.st_ino


def _spare_name(path: Path) -> Path:
    return path.with_name(f".pnnx-py-{os.urandom(8).hex()}.part")


@contextlib.contextmanager
def _writing(path: Path) -> Iterator[None]:
    try:
        yield
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error


def _write_draft(path: Path, draft: Path, content: str | Callable[[IO[bytes]], object]) -> int:
    with _writing(path):
        path.parent.mkdir(parents=True, exist_ok=True)
        with draft.open("xb", _BUFFER) as file:
            if isinstance(content, str):
                file.write(content.encode(errors="backslashreplace"))
            else:
                content(file)
        return draft.stat().st_size


def _put_in_place(drafts: Mapping[Path, Path]) -> None:
    """The old files all leave before a new one comes, so that not even SIGKILL leaves old beside new."""
    old = {path: _spare_name(path) for path in drafts if os.path.lexists(path)}
    with contextlib.ExitStack() as undo:
        for path, spare in old.items():
            with _writing(path):
                path.replace(spare)
            undo.callback(spare.replace, path)
        for path, draft in drafts.items():
            with _writing(path):
                draft.replace(path)
            undo.callback(path.unlink)
        undo.pop_all()
    for spare in old.values():
        with contextlib.suppress(OSError):  # Windows keeps a file that is open
            spare.unlink()


@contextlib.contextmanager
def _locked(folders: Iterable[Path]) -> Iterator[None]:
    """Threads and commands take turns, where folders can be locked. One order for all rules out a deadlock."""
    with contextlib.ExitStack() as stack:
        for folder in sorted(set(map(os.path.realpath, folders))):
            with contextlib.suppress(OSError):
                stack.callback(os.close, descriptor := os.open(folder, os.O_RDONLY))
                _lock(descriptor)
        yield


def _lock(descriptor: int) -> None:
    if sys.platform != "win32":
        import fcntl

        deadline = time.monotonic() + _PATIENCE
        while time.monotonic() < deadline:
            with contextlib.suppress(BlockingIOError):
                fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
                break
            time.sleep(0.002)
