"""Comparing the real ncnn with onnxruntime."""

import functools
import tempfile

import numpy as np

import pnnx_py
from pnnx_py._sizes import reals
from pnnx_py._verify.compare import relative_error
from pnnx_py._verify.model.mats import blobs_of, from_mats, to_mat
from pnnx_py._verify.runtimes import run_ncnn, run_onnx

from .models import random_feeds

TOLERANCE = 5e-4


def run_files(param, weights, manifest, inputs, blobs=(), **ncnn_options):
    """Takes the ONNX model's input tensors, and gives the output Mats."""
    feeds = {entry["blob"]: to_mat(entry, tensor) for entry, tensor in zip(manifest["inputs"], inputs, strict=True)}
    return run_ncnn(param, weights, feeds, blobs or [entry["blob"] for entry in manifest["outputs"]], **ncnn_options)


def run_conversion(conversion, inputs, shapes, **ncnn_options):
    with tempfile.TemporaryDirectory() as folder:
        param, weights, *_ = conversion.save(folder)
        outputs = conversion.manifest["outputs"]
        blobs = list(dict.fromkeys(blob for entry in outputs for blob in blobs_of(entry)))
        mats = dict(zip(blobs, run_files(param, weights, conversion.manifest, list(inputs), blobs, **ncnn_options)))
    return [from_mats(entry, mats, shape) for entry, shape in zip(outputs, shapes, strict=True)]


def assert_close(got, want):
    for n, (a, b) in enumerate(zip(got, want, strict=True)):
        assert relative_error(a, b) <= TOLERANCE, f"output {n} is\n{a}\nbut should be\n{b}"


def assert_computes(conversion, inputs, want):
    want = list(map(np.asarray, want))
    assert_close(run_conversion(conversion, inputs, [array.shape for array in want]), want)


def assert_equal(got, want):
    for a, b in zip(got, want, strict=True):
        np.testing.assert_array_equal(a, b)


def check(model, *feeds, ncnn_options=None, compare=assert_close, **options):
    """Converts once and compares ncnn with onnxruntime on each dict of feeds, or on random ones."""
    conversion = pnnx_py.convert(model, **options)
    for feed in feeds or [random_feeds(model)]:
        want = run_onnx(model.SerializeToString(), feed)
        compare(run_conversion(conversion, feed.values(), [x.shape for x in want], **ncnn_options or {}), want)
    return conversion


check_exactly = functools.partial(check, compare=assert_equal)


def evaluated(text, sizes):
    """A size or an assumption from a manifest."""
    rounded = {name: functools.partial(reals.float32, name) for name in reals.FUNCTIONS}
    return eval(text, rounded | sizes)


def layers(conversion):
    """The layer types in order, without the plumbing."""
    types = [operator.type.removeprefix("ncnn.") for operator in conversion.graph]
    return [type_ for type_ in types if type_ not in ("pnnx.Input", "pnnx.Output", "Split")]
