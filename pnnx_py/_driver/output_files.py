"""Writing several files so that a failure leaves the earlier ones as they were."""

import os
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import IO

from .._errors import OutputError

Contents = dict[Path, str | Callable[[IO[bytes]], object]]
NOWHERE = Path(os.devnull)


def write_together(contents: Contents) -> None:
    """All are written under other names first, and renamed only when the last is complete."""
    drafts: dict[Path, Path] = {}
    try:
        for n, (path, content) in enumerate(contents.items()):
            if path == NOWHERE:
                continue
            if path.exists() and not path.is_file():
                raise OutputError(f"cannot write {path}: it is {'a folder' if path.is_dir() else 'no regular file'}")
            path.parent.mkdir(parents=True, exist_ok=True)
            drafts[path] = path.with_name(f".pnnx-py-{os.getpid()}-{n}.part")
            with drafts[path].open("wb") as file:
                if isinstance(content, str):
                    file.write(content.encode(errors="backslashreplace"))
                else:
                    content(file)
        for path, draft in drafts.items():
            draft.replace(path)
    except OSError as error:
        raise OutputError(f"cannot write {path}: {error.strerror}") from error
    finally:
        for draft in drafts.values():
            draft.unlink(missing_ok=True)


def check_distinct(model: Path, outputs: Iterable[Path]) -> None:
    taken = {os.path.realpath(model): "the model"}
    for path in (path for path in outputs if path != NOWHERE):
        if (place := os.path.realpath(path)) in taken:
            raise OutputError(f"cannot write {path}: it would replace {taken[place]}; choose another folder or name")
        taken[place] = "another output"
