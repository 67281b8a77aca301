"""Reading, writing and ordering by position: exact results, also under 16-bit storage, and the limits."""

import numpy as np
import pytest
from support.checks import check, check_exactly, layers, run_conversion
from support.models import model_of, rand

import pnnx_py
from pnnx_py._sizes.dims import bounds, product
from pnnx_py._verify.runtimes import run_onnx

STORAGES = pytest.mark.parametrize("storage", [{}, {"use_bf16_storage": True}], ids=["fp32", "bf16"])


def randint(low, high, *shape):
    return np.random.default_rng(shape).integers(low, high, shape)


def coarse(*shape):
    """Floats that 16 bits hold, with many ties."""
    return np.round(rand(*shape) * 16) / 16


@STORAGES
def test_gather_copies_every_value(storage):
    x = coarse(16, 5000)
    x[:, :3] = np.nan, np.inf, -np.inf
    model = model_of("(float[16,5000] x, int64[64] i) => (y) { y = Gather<axis=1>(x, i) }")
    check_exactly(model, {"x": x, "i": np.r_[0:4, randint(-5000, 5000, 60)]}, ncnn_options=storage)


@pytest.mark.parametrize(("axis", "size"), [(2**20 - 1,) * 2, (7_000_003,) * 2, ("n", 2**24 - 1)])
def test_gather_is_exact_on_a_long_axis(axis, size):
    model = model_of(f"(float[{axis}] x, int64[9999] i) => (y) {{ y = Gather(x, i) }}")
    feed = {"x": np.arange(size, dtype=np.float32), "i": randint(-size, size, 9999)}
    check_exactly(model, feed, input_shapes={"x": [axis]})


@pytest.mark.parametrize("points", [[[0, 7], [1, 1]], [[0, 1, 1]]])
def test_points_outside_the_data_make_a_model_invalid(points):
    with pytest.raises(pnnx_py.ShapeError, match="invalid at GatherND"):
        pnnx_py.convert(model_of("(float[4,5] x) => (y) { y = GatherND(x, i) }", i=points))


def test_millions_of_constant_indices():
    model = model_of("(float[999] x) => (y) { y = Gather(x, i) }", i=randint(-999, 999, 2_100_000))
    check_exactly(model, {"x": rand(999)})


@pytest.mark.parametrize("node", ["Gather(x, i)", "ArgMax(x)"])
def test_an_axis_too_long_for_floats_is_refused(node):
    with pytest.raises(pnnx_py.UnsupportedError, match="not 16777217"):
        pnnx_py.convert(model_of(f"(float[16777217] x, int64[4] i) => (y) {{ y = {node} }}"))


@STORAGES
def test_token_ids_go_into_embed_and_may_count_from_the_end(storage):
    model = model_of("(int64[1,n] ids) => (y, z) { y = Gather(w, ids)  z = Neg(ids) }", w=coarse(5000, 16))
    feeds = ({"ids": randint(-5000, 5000, 1, n)} for n in (1, 16))
    assert "Embed" in layers(check_exactly(model, *feeds, ncnn_options=storage))


@STORAGES
def test_computed_ids_may_count_from_the_end(storage):
    model = model_of("(int64[2,n] ids) => (y) { i = Neg(ids)  y = Gather(w, i) }", w=coarse(5000, 16))
    assert "Embed" in layers(check_exactly(model, {"ids": randint(-4999, 5000, 2, 16)}, ncnn_options=storage))


def test_a_mask_read_at_every_position_is_not_gathered():
    model = model_of(
        """(float[1,n] mask) => (y) {
        dims = Shape<start=1>(mask)
        n = Squeeze(dims)
        steps = Range(zero, n, one)
        columns = Unsqueeze(steps, last)
        like = Shape(columns)
        rows = Expand(zero, like)
        points = Concat<axis=-1>(rows, columns)
        y = GatherND(mask, points) }""",
        zero=0,
        one=1,
        last=[-1],
    )
    assert set(layers(check_exactly(model, {"mask": rand(1, 9)}))) <= {"Reshape"}


@STORAGES
@pytest.mark.parametrize("node", ["ArgMax<axis=1>", "ArgMin<axis=1, select_last_index=1>"])
@pytest.mark.parametrize(("type_", "x"), [("float", coarse(16, 3000)), ("int32", randint(9000, 9900, 16, 3000))])
def test_arg_extremes(storage, node, type_, x):
    model = model_of(f"({type_}[16,3000] x) => (y) {{ y = {node}(x) }}")
    check_exactly(model, {"x": x.astype(np.int32) if type_ == "int32" else x}, ncnn_options=storage)


@STORAGES
def test_topk_is_stable_at_detector_size(storage):
    model = model_of("(float[1,24000] x) => (v, i) { v, i = TopK(x, k) }", k=[300])
    masked = np.where(rand(1, 24000) > 2.6, np.float32(np.inf), -np.inf)
    feeds = ({"x": x} for x in (coarse(1, 24000), np.zeros((1, 24000), np.float32), masked))
    conversion = check_exactly(model, *feeds, ncnn_options=storage)
    assert max(bounds(product(blob.shape))[1] for layer in conversion.graph for blob in layer.outputs) < 1000**2


def test_topk_of_an_open_length():
    model = model_of("(float[2,n] x) => (v, i) { v, i = TopK<largest=0>(x, k) }", k=[20])
    check_exactly(model, *({"x": coarse(2, n)} for n in (20, 21, 4097, 60_001)))


def test_topk_gives_distinct_positions_among_values_too_small_to_subtract():
    x = (np.random.default_rng(0).uniform(2, 9, 4000) * 1e-38).astype(np.float32)
    conversion = pnnx_py.convert(model_of("(float[4000] x) => (i) { v, i = TopK(x, k) }", k=[100]))
    assert len(set(run_conversion(conversion, [x], [(100,)])[0])) == 100


@STORAGES
@pytest.mark.parametrize("reduction", ["none", "add", "min"])
def test_scatter_with_repeated_run_time_indices(storage, reduction):
    model = model_of(f"""(int64[16,900] x, int64[16,50] i, int64[16,50] u) => (y) {{
        y = ScatterElements<axis=1, reduction="{reduction}">(x, i, u) }}""")
    feed = {"x": randint(0, 9999, 16, 900), "i": randint(-20, 20, 16, 50), "u": randint(-999, 999, 16, 50)}
    check_exactly(model, feed, ncnn_options=storage)


def test_an_infinite_update_stays_in_its_place():
    model = model_of('(float[4] x, int64[3,1] i, float[3] u) => (y) { y = ScatterND<reduction="add">(x, i, u) }')
    check_exactly(model, {"x": rand(4), "i": np.array([[0], [2], [3]]), "u": np.float32([np.inf, 1, np.nan])})


def test_assigning_to_a_slice_needs_no_gather():
    points = np.stack(np.meshgrid([0], range(16), range(2, 5), indexing="ij"), -1)
    model = model_of("(float[1,16,8,8] x, float[1,16,3,8] u) => (y) { y = ScatterND(x, i, u) }", i=points)
    assert set(layers(check(model))) <= {"Crop", "Slice", "Concat"}


@pytest.mark.parametrize("padding", ["zeros", "border", "reflection"])
def test_nearest_sampling_rounds_ties_to_even(padding):
    model = model_of(f"""(float[1,16,4,8] x, float[1,5,16,2] grid) => (y) {{
        y = GridSample<mode="nearest", padding_mode="{padding}">(x, grid) }}""")
    check_exactly(model, {"x": rand(1, 16, 4, 8), "grid": (randint(-24, 24, 1, 5, 16, 2) / 4).astype(np.float32)})


def test_regions_keep_their_places_under_16_bit_storage():
    model = model_of("""(float[3,16,200,8] x, float[4,4] boxes, int64[4] images) => (y) {
        y = RoiAlign<output_height=3, output_width=2, sampling_ratio=2>(x, boxes, images) }""")
    boxes = np.float32([[0, 150.3, 7, 190.1]] * 4) + rand(4, 4)
    feed = {"x": coarse(3, 16, 200, 8), "boxes": boxes, "images": np.array([2, 0, 1, 2])}
    [want] = run_onnx(model.SerializeToString(), feed)
    [got] = run_conversion(pnnx_py.convert(model), feed.values(), [want.shape], use_bf16_storage=True)
    np.testing.assert_allclose(got, want, rtol=2**-7, atol=2e-4)  # the result itself is stored in 16 bits


def test_a_window_slides_at_run_time():
    model = model_of(
        "(float[16,n] x, int64[1] p) => (y) { end = Add(p, four)  y = Slice(x, p, end, one) }", four=[4], one=[1]
    )
    check_exactly(model, *({"x": rand(16, 9), "p": np.array([p])} for p in (0, 5, -6)))


def test_a_slice_has_the_length_that_its_bounds_give():
    model = model_of("(float[9] x, int64[1] a, int64[1] b) => (y) { y = Slice(x, a, b) }")
    check_exactly(
        model, *({"x": rand(9), "a": np.array([a]), "b": np.array([b])} for a, b in [(2, 7), (-3, 99), (5, 1)])
    )
