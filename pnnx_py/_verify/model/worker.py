"""The process in which ncnn runs, because a bad model can crash it. Results are sent one by one, as they come."""

import os
import pickle
import sys
import time
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from typing import Any

import numpy as np

from ..._errors import RunError
from ..._ir.schema import Array
from ..runtimes import extract, extractor_for, load_ncnn, require


def _results(
    param: Path,
    weights: Path,
    options: Mapping[str, bool],
    samples: Sequence[Mapping[str, Array]],
    batched: Sequence[str],
    blobs: Sequence[str],
) -> Iterator[Any]:
    """ncnn's version, once it has loaded the files; then each blob of each sample, with the seconds that it took."""
    net = load_ncnn(param, weights, options)
    ncnn = require("ncnn")
    yield ncnn.__version__
    net.opt.blob_allocator = pool = ncnn.PoolAllocator()  # from its own pool, ncnn would copy each blob out
    pool.set_size_compare_ratio(0)
    for feeds in samples:
        extractor = extractor_for(net, feeds, batched)
        for blob in blobs:
            start = time.perf_counter()
            extractor.extract(blob, type=1)  # leaves it packed
            seconds = time.perf_counter() - start
            mat = extract(extractor, blob)
            yield np.array(mat.numpy(batch_index=0) if getattr(mat, "n", 1) > 1 else mat), seconds
    os._exit(0)  # ncnn can crash when Python frees its objects


if __name__ == "__main__":
    with Path(sys.argv[1]).open("wb", buffering=0) as file:
        try:
            for result in _results(*pickle.load(sys.stdin.buffer)):
                pickle.dump(result, file)
        except RunError as error:
            print(error, file=sys.stderr, flush=True)
            os._exit(1)
