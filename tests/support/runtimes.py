"""The ncnn builds that tests run on. `.ci/install-runtimes` installs the others and sets the variables read here."""

import contextlib
import functools
import os
import sys
import tempfile
from pathlib import Path

import numpy as np
import pytest

import pnnx_py
from pnnx_py._ncnn.releases import RELEASES
from pnnx_py._verify.compare import relative_error
from pnnx_py._verify.model.mats import blobs_of, from_mats, to_mat
from pnnx_py._verify.model.runner import Runner
from pnnx_py._verify.runtimes import EXACT, run_onnx

from .checks import TOLERANCE
from .models import random_feeds

OLDER = tuple(map(str, RELEASES[:-1]))
NAMES = ("host", "arm", "vulkan", *OLDER)
_THREADS = 3  # which divides few sizes evenly


class Runtime:
    """An ncnn in a process of its own, its `net.opt`, and how close to onnxruntime it can be expected to come."""

    def __init__(self, python, options, tolerance, release=None, precision=np.float32):
        self.runner, self.options, self.tolerance, self.release = Runner(python), options, tolerance, release
        self.precision = precision

    def convert(self, model, **options):
        """A plain conversion is taken at its word if it says that it runs on this release."""
        if self.release:
            with contextlib.suppress(pnnx_py.UnsupportedError):
                plain = pnnx_py.convert(model.copy() if isinstance(model, pnnx_py.Graph) else model, **options)
                if plain.manifest["ncnn_version"] <= self.release:
                    return plain
        return pnnx_py.convert(model, ncnn_version=self.release, **options)

    def run(self, conversion, inputs, shapes):
        """Takes the model's input tensors, and gives its outputs, which have these shapes."""
        ports, results = conversion.manifest["inputs"], conversion.manifest["outputs"]
        feeds = {port["blob"]: to_mat(port, tensor) for port, tensor in zip(ports, inputs, strict=True)}
        with tempfile.TemporaryDirectory() as folder:
            param, weights, *_ = conversion.save(folder)
            self.runner.load(param, weights, self.options)
        blobs = dict.fromkeys(blob for port in results for blob in blobs_of(port))
        mats = {mat.blob: mat.value for mat in self.runner.run(feeds, blobs)}
        return [from_mats(port, mats, shape) for port, shape in zip(results, shapes, strict=True)]

    def assert_computes(self, conversion, inputs, want):
        for n, (a, b) in enumerate(zip(self.run(conversion, inputs, [x.shape for x in want]), want)):
            assert relative_error(a, b) <= self.tolerance, f"output {n} is\n{a}\nbut should be\n{b}"

    def check(self, model, *feeds, **options):
        """Converts once and compares ncnn with onnxruntime on each dict of feeds, or on random ones."""
        conversion = self.convert(model, **options)
        for feed in feeds or [random_feeds(model)]:
            self.assert_computes(conversion, feed.values(), run_onnx(model.SerializeToString(), feed))
        return conversion


@functools.cache
def runtime_named(name):
    """`arm` has the options of an app that sets none, so it computes in fp16. The others compute in fp32."""
    if name == "host":
        return Runtime(None, EXACT, TOLERANCE)
    if name == "arm":
        return Runtime(_variable("ARM_PYTHON"), {}, 5e-2, precision=np.float16)
    if name == "vulkan":
        _variable("VULKAN")
        return Runtime(None, {**EXACT, "use_vulkan_compute": True}, 2e-3)
    wheel = Path(_variable("OLD_NCNN"), name)
    # The older releases' tanh is off by 0.0003 on x86.
    return Runtime(["env", f"PYTHONPATH={wheel}", sys.executable], {**EXACT, "num_threads": _THREADS}, 2e-3, int(name))


def _variable(name):
    return os.environ.get(name) or pytest.skip(f"{name} is not set; see .ci/install-runtimes")
