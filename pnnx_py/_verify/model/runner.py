"""ncnn in a process of its own, here or through another Python, where it may crash without taking this one along."""

import contextlib
import functools
import hashlib
import inspect
import os
import shlex
import signal
import subprocess
import sys
import tempfile
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from os import PathLike
from pathlib import Path
from typing import IO, Any, NamedTuple, Self, TypeAlias

import numpy as np

from ..._errors import OptionError, RunError
from ..._ir.schema import Array
from ..runtimes import require
from . import worker

Python: TypeAlias = "str | PathLike[str] | Sequence[str] | None"
Options: TypeAlias = Mapping[str, bool | int]  # of `net.opt`; those left out keep ncnn's defaults

# Reduces a blob where it is computed. Only its text travels, so it is a top-level function that uses nothing but `np`,
# or a `functools.partial` of one with keywords that JSON can hold.
Summary: TypeAlias = Callable[[Array], Any]

# ssh hands its arguments to a shell and an emulator does not, so no quoting of `-c CODE` would suit both. At its prompt
# Python runs a line as soon as it comes, and leaves the rest of the input to that line.
_FLAGS = ("-q", "-i")
_FIRST_LINE = """
import os, sys, traceback
sys.path = [folder for folder in sys.path if folder]
try:
    exec({source!a}, {{"__name__": "__main__"}})
except Exception:
    traceback.print_exc()
finally:
    sys.stderr.flush()
    os._exit(1)
"""
_CHUNK = 1 << 22
_LINES_SHOWN = 4
_SECONDS_TO_END = 5


class Fault(RunError):
    """The files are damaged, or ncnn fails on them."""


class Result(NamedTuple):
    blob: str
    value: Array  # the Mat, or its summary
    shape: tuple[int, ...]  # of the Mat
    seconds: float  # since the blob before it


class Runner:
    """Holds one net at a time. The process starts when it is first needed, and again after a crash."""

    def __init__(self, python: Python = None) -> None:
        self._command = _words(python)
        self._process: subprocess.Popen[bytes] | None = None
        self._resources = contextlib.ExitStack()
        self._digests: dict[str, bytes] = {}
        self._unread = 0
        self.loaded: object = None  # the `owner` of the net that it holds
        self.version, self.machine, self.threads = "", "", 0

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def close(self) -> None:
        if self._process:
            self._process.kill()
        with contextlib.suppress(OSError):  # a request may be left in the pipe
            self._resources.close()
        self._process, self.loaded, self._digests, self._unread = None, None, {}, 0

    def load(self, param: Path, weights: Path, options: Options, owner: object = None) -> None:
        """A file that the far side has already is not sent again."""
        self._skip_unread()
        self.loaded = None
        if not self._process:
            self._start()
        names = {"param": self._place(param), "weights": self._place(weights)}
        self._send({"do": "load", "options": dict(options), **names})
        self.threads, self.loaded = self._reply()[0]["threads"], owner

    def run(
        self,
        feeds: Mapping[str, Array],
        blobs: Mapping[str, Summary | None],
        batched: Collection[str] = (),
        carried: Mapping[str, str] | None = None,
    ) -> Iterator[Result]:
        """Feeds are float32 or int32, in the Mats' shapes. In the order of the layers, no blob is computed twice.

        `carried` names, for some inputs, the blobs of this run that the next one takes for them.
        """
        self._skip_unread()
        wanted = [(blob, *_portable(summary)) for blob, summary in blobs.items()]
        request = {"inputs": list(feeds), "batched": list(batched), "blobs": wanted, "carried": carried or {}}
        self._send({"do": "run", **request}, *feeds.values())
        self._unread = len(wanted)
        for blob in blobs:
            reply, (value,) = self._reply()
            yield Result(blob, value, tuple(reply["shape"]), reply["seconds"])

    def _start(self) -> None:
        if not self._command:
            require("ncnn")
        command = [*(self._command or [sys.executable]), *_FLAGS]
        self._log = self._resources.enter_context(tempfile.TemporaryFile("a+b"))  # noqa: SIM115
        try:
            process = subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=self._log)
        except OSError as error:
            raise RunError(f"cannot start {command[0]}: {error.strerror}") from error
        self._process = self._resources.enter_context(process)
        assert process.stdin and process.stdout
        self._requests: IO[bytes] = process.stdin
        self._replies: IO[bytes] = process.stdout
        with contextlib.suppress(OSError):
            self._requests.write(f"exec({_FIRST_LINE.format(source=inspect.getsource(worker))!a})\n".encode())
            self._requests.flush()
        if not any(line.endswith(worker.GREETING) for line in self._replies):  # a login may print first
            said = self._said()[-1:]
            self.close()
            needs = "it must start a Python 3 that has ncnn and numpy, and pass its input and output on"
            raise RunError("\n  ".join([f"cannot run ncnn through {shlex.join(command[:-2])}: {needs}", *said]))
        hello = self._reply()[0]
        self.version, self.machine = hello["version"], hello["machine"]

    def _place(self, path: Path) -> str:
        """The name under which the worker finds the file."""
        if not self._command:
            return str(path.absolute())
        with path.open("rb") as file:
            digest = hashlib.file_digest(file, "sha256").digest()
            if self._digests.get(path.name) != digest:
                file.seek(0)
                for offset in range(0, path.stat().st_size + 1, _CHUNK):
                    chunk = np.frombuffer(file.read(_CHUNK), np.uint8)
                    self._send({"do": "store", "name": path.name, "offset": offset}, chunk)
        self._digests[path.name] = digest
        return path.name

    def _send(self, request: dict[str, Any], *arrays: Array) -> None:
        try:
            worker.send(self._requests, request, *arrays)
        except OSError:
            raise self._crash() from None

    def _reply(self) -> tuple[dict[str, Any], list[Array]]:
        try:
            reply, arrays = worker.receive(self._replies)
        except EOFError:
            raise self._crash() from None
        self._unread = 0 if "failure" in reply else max(self._unread - 1, 0)
        if "failure" in reply:
            raise Fault("\n  ".join([reply["failure"], *self._said()]))
        return reply, arrays

    def _skip_unread(self) -> None:
        """A caller may stop in the middle of a run."""
        while self._unread:
            self._reply()

    def _crash(self) -> Fault:
        assert self._process
        with contextlib.suppress(subprocess.TimeoutExpired):
            self._process.wait(_SECONDS_TO_END)
        status, said = self._process.returncode or 0, self._said()
        self.close()
        cause = signal.strsignal(-status) if status < 0 else f"status {status}"
        return Fault("\n  ".join([f"ncnn crashed ({cause})", *said]))

    def _said(self) -> list[str]:
        """The last lines printed since this was last asked, less the prompt and ncnn's list of devices."""
        self._log.seek(0)
        lines = [line.removeprefix(">>>").strip() for line in self._log.read().decode(errors="replace").splitlines()]
        self._log.truncate(0)
        return [line for line in lines if line and not line.startswith("[")][-_LINES_SHOWN:]


def _words(python: Python) -> list[str]:
    if python is None:
        return []
    if isinstance(python, PathLike) or (isinstance(python, str) and os.access(python, os.X_OK)):
        return [os.fspath(python)]
    try:
        words = shlex.split(python) if isinstance(python, str) else list(python)
    except ValueError as error:
        raise OptionError(f"cannot read the command {python!r}: {error}") from error
    if not words:
        raise OptionError("the command for Python is empty")
    return words


def _portable(summary: Summary | None) -> tuple[tuple[str, str] | None, dict[str, Any]]:
    if isinstance(summary, functools.partial):
        return _source(summary.func), summary.keywords
    return (_source(summary) if summary else None), {}


@functools.cache
def _source(function: Callable[..., Any]) -> tuple[str, str]:
    return function.__name__, inspect.getsource(function)
