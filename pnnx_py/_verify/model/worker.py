"""The far side of a `Runner`: the process in which ncnn runs, perhaps on another machine.

This file's text is sent to that Python, which may be as old as 3.7 and has only NumPy and ncnn. A message is a line of
JSON that lists some arrays, and then their bytes: unlike a pickle, it means the same to every version.
"""

from __future__ import annotations

import functools
import json
import os
import platform
import sys
import tempfile
import time
from typing import IO, Any

import numpy as np

GREETING = b"pnnx-py worker\n"


def send(stream: IO[bytes], message: dict[str, Any], *arrays: Any) -> None:
    layouts = [(array.dtype.str, array.shape) for array in arrays]
    stream.write(json.dumps([message, layouts]).encode() + b"\n")
    for array in arrays:
        stream.write(np.ascontiguousarray(array).reshape(-1).view(np.uint8).data)
    stream.flush()


def receive(stream: Any) -> tuple[dict[str, Any], list[Any]]:
    line = stream.readline()
    if not line.endswith(b"\n"):
        raise EOFError
    message, layouts = json.loads(line)
    arrays = []
    for dtype, shape in layouts:
        array = np.empty(shape, dtype)
        if array.dtype.hasobject or stream.readinto(array.reshape(-1).view(np.uint8)) != array.nbytes:
            raise EOFError
        arrays.append(array)
    return message, arrays


class _FailureError(Exception):
    """ncnn returned an error."""


class _Worker:
    """Each public method is a request."""

    def __init__(self, replies: IO[bytes]) -> None:
        import ncnn

        self._ncnn, self._replies = ncnn, replies
        self._net: Any = None
        self._state: dict[str, Any] = {}  # from one run to the next
        self._stored: dict[str, IO[bytes]] = {}
        self._pool = ncnn.PoolAllocator()  # from its own pool, ncnn would copy each blob out
        self._pool.set_size_compare_ratio(0.5)  # or small blobs that live long would each hold a large buffer
        replies.write(GREETING)
        send(replies, {"version": ncnn.__version__, "machine": platform.machine()})

    def store(self, chunk: Any, *, name: str, offset: int) -> None:
        """The file has no name on disk, so that a crash leaves nothing behind."""
        if name not in self._stored:
            self._stored[name] = tempfile.TemporaryFile()  # noqa: SIM115 (it lives as long as the process)
        self._stored[name].truncate(offset)
        self._stored[name].seek(offset)
        self._stored[name].write(chunk.data)

    def load(self, *, param: str, weights: str, options: dict[str, Any]) -> None:
        self._net = None  # frees the last one first
        net = self._ncnn.Net()
        for name, value in options.items():
            setattr(net.opt, name, value)
        if net.opt.use_vulkan_compute and not self._ncnn.get_gpu_count():
            raise _FailureError("ncnn finds no Vulkan device")
        for load, name in ((net.load_param, param), (net.load_model, weights)):
            if load(self._path(name)):
                raise _FailureError(f"ncnn cannot load {os.path.basename(name)}")  # noqa: PTH119
        net.opt.blob_allocator = self._pool
        self._net = net
        send(self._replies, {"threads": net.opt.num_threads})

    def run(self, *feeds: Any, inputs: list[str], batched: list[str], blobs: list[Any], carried: Any) -> None:
        """Replies for each blob as it comes. ncnn frees a blob once its reader has run."""
        extractor, mat = self._net.create_extractor(), self._ncnn.Mat
        for name, feed in zip(inputs, feeds):
            extractor.input(name, (mat(feed, batch_index=0) if name in batched else mat(feed)).clone())
        for name, state in self._state.items():
            extractor.input(name, state)
        self._state = {name: extractor.extract(blob, type=1)[1] for name, blob in carried.items()}
        for blob, summary, arguments in blobs:
            start = time.perf_counter()
            status = extractor.extract(blob, type=1)[0]  # leaves it packed
            seconds = time.perf_counter() - start
            array = None if status else _unpacked(extractor, blob)
            if array is None:
                raise _FailureError(f"ncnn cannot compute the blob {blob}")
            value = np.asarray(_function(*summary)(array, **arguments)) if summary else array
            send(self._replies, {"shape": array.shape, "seconds": seconds}, value)

    def _path(self, name: str) -> str:
        if name not in self._stored:
            return name
        self._stored[name].seek(0)
        return f"/dev/fd/{self._stored[name].fileno()}"


def _unpacked(extractor: Any, blob: str) -> Any:
    status, mat = extractor.extract(blob)
    if status or mat.empty():
        return None
    return np.array(mat.numpy(batch_index=0) if getattr(mat, "n", 1) > 1 else mat)


@functools.lru_cache(None)
def _function(name: str, source: str) -> Any:
    scope = {"np": np}
    exec("from __future__ import annotations\n" + source, scope)
    return scope[name]


def _serve() -> None:
    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # whatever ncnn prints must stay out of the replies
    np.seterr(all="ignore")
    worker = _Worker(replies)
    while True:
        try:
            request, arrays = receive(sys.stdin.buffer)
            getattr(worker, request.pop("do"))(*arrays, **request)
        except _FailureError as failure:
            send(replies, {"failure": str(failure)})
        except EOFError:
            os._exit(0)  # ncnn can crash when Python frees its objects at the end


if __name__ == "__main__":
    _serve()
