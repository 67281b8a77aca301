"""What older releases of ncnn get wrong is avoided on request, and otherwise the manifest asks for a newer one."""

import numpy as np
import pytest
from support.checks import layers
from support.models import model_of, node_model, random_feeds
from support.runtimes import OLDER, runtime_named

import pnnx_py
from pnnx_py._ncnn.releases import release_needed
from pnnx_py._verify.runtimes import run_onnx


def resize(shape, scales, mode):
    text = f'(float[{shape}] x) => (y) {{ y = Resize <mode="{mode}"> (x, "", scales) }}'
    return model_of(text, scales=np.array(scales, np.float32))


def integers(shape):
    return model_of(f"(int32[{shape}] x) => (y) {{ t = Cast <to=1> (x)  y = Sin(t) }}")


def needed(model, **options):
    return pnnx_py.convert(model, **options).manifest["ncnn_version"]


# Each with the release that first gets its plain conversion right.
FAULTS = {
    "softmax over channels": (node_model("Softmax", [1, 48, 20, 30], axis=1), 20260114),
    "softmax over rows": (node_model("Softmax", [48, 300], axis=0), 20260114),
    "softmax over the depth": (node_model("Softmax", [16, 3, 20, 30], axis=1), 20260114),
    "softmax on four axes": (node_model("Softmax", [16, 3, 4, 5], axis=3), 20250428),
    "integers on four axes": (integers("16,3,4,5"), 20260526),
    "hardswish on four axes": (node_model("HardSwish", [16, 3, 4, 5]), 20250916),
    "reflection on four axes": (node_model("Pad", [16, 3, 4, 5], {"p": [0, 1, 2, 1] * 2}, mode="reflect"), 20260526),
}


@pytest.mark.parametrize("release", OLDER)
@pytest.mark.parametrize("fault", FAULTS)
def test_fault_is_avoided(fault, release):
    runtime_named(release).check(FAULTS[fault][0])


@pytest.mark.parametrize("fault", FAULTS)
def test_manifest_names_the_release_that_mends_it(fault):
    model, mended = FAULTS[fault]
    assert needed(model) == mended
    assert needed(model, ncnn_version=20241226) == 20241226


@pytest.mark.parametrize("name", ["20250503", "arm"])
def test_integers_on_four_open_axes(name):
    model, runtime = integers("16,d,h,w"), runtime_named(name)
    conversion = pnnx_py.convert(model, ncnn_version=20250503)
    for shape in [(16, 2, 3, 4), (16, 5, 1, 8)]:
        x = np.random.default_rng(0).integers(-3, 4, shape, np.int32)
        runtime.assert_computes(conversion, [x], run_onnx(model.SerializeToString(), {"x": x}))


@pytest.mark.parametrize(("mode", "taps"), [("linear", 2), ("cubic", 4)])
def test_an_open_axis_is_assumed_to_be_as_long_as_the_kernel(mode, taps):
    model = resize("1,16,h,8", [1, 1, 2, 2], mode)
    assert needed(model) == 20261020
    conversion = runtime_named("20250503").check(model, random_feeds(model, h=taps))
    assert conversion.manifest["assumes"] == [f"h >= {taps}"] and conversion.manifest["ncnn_version"] <= 20250503


def test_a_short_axis_that_is_not_resized_assumes_nothing():
    model = resize("1,16,9,w", [1, 1, 2, 1], "cubic")
    conversion = runtime_named("20250503").check(model, *[random_feeds(model, w=w) for w in (1, 3, 8)])
    assert "Interp" in layers(conversion) and not conversion.manifest["assumes"]


@pytest.mark.parametrize(("terms", "release"), [(47, 20250428), (48, 20261020)])
def test_a_long_shape_expression_needs_the_newest_release(terms, release):
    graph = pnnx_py.Graph()
    n = graph.sizes.open("n")
    layer = graph.add("ncnn.Reshape", graph.add_input("x", (n,), np.dtype("float32")), shape_expr=(n,)).producer
    layer.params["shape_expr"] = sizes = pnnx_py.SizeExpression([n], [(n,)])
    sizes.text = "+(0w" + ",0000" * terms + ",00)"
    assert release_needed([layer]) == release
