"""Convolutional networks come out with the layers that run fast, and with the same numbers."""

import pytest
from support.checks import check, layers
from support.models import model_of, rand, random_feeds


def test_affines_on_both_sides_of_a_padded_convolution_vanish():
    text = """(float[1,16,6,7] x) => (y) {
        a = Mul(x, s)  b = Add(a, c)  t = Conv<pads=[1,1,1,1], group=16>(b, w)  u = Mul(t, s)  v = Add(u, c)
        y = HardSwish(v) }"""
    assert layers(check(model_of(text, s=1.3, c=-0.4, w=rand(16, 1, 3, 3)))) == ["ConvolutionDepthWise"]


def test_parallel_branches_are_one_convolution():
    text = """(float[1,16,6,7] x) => (y) {
        a = Conv<pads=[1,1,1,1]>(x, w)  b = Conv(x, v)  c = Add(a, b)  d = Add(c, x)  y = Relu(d) }"""
    assert layers(check(model_of(text, w=rand(16, 16, 3, 3), v=rand(16, 16, 1, 1)))) == ["Convolution"]


def test_a_pointwise_convolution_runs_on_the_smaller_map():
    text = "(float[1,32,8,8] x) => (y) { a = Conv(x, w)  y = AveragePool<kernel_shape=[2,2], strides=[2,2]>(a) }"
    assert layers(check(model_of(text, w=rand(16, 32, 1, 1)))) == ["Pooling", "Convolution"]


@pytest.mark.parametrize("groups", [1, 16])
def test_a_3d_convolution_needs_no_3d_layer(groups):
    text = f"(float[1,16,d,6,5] x) => (y) {{ y = Conv<pads=[1,1,1,1,1,1], strides=[2,1,2], group={groups}>(x, w) }}"
    model = model_of(text, w=rand(16, 16 // groups, 3, 3, 3))
    assert not any("3D" in layer for layer in layers(check(model, *(random_feeds(model, d=d) for d in (1, 4, 5)))))


def test_an_upscaler_adds_its_input_without_enlarging_it():
    text = """(float[1,3,h,w] x) => (y) {
        a = Conv(x, k)  b = DepthToSpace<blocksize=4, mode="CRD">(a)  c = Resize(x, , scales)  y = Add(b, c) }"""
    model = model_of(text, k=rand(48, 3, 1, 1), scales=[1.0, 1, 4, 4])
    found = layers(check(model, random_feeds(model, h=5, w=6), random_feeds(model, h=1, w=9)))
    assert found[-1] == "PixelShuffle" and not {"Interp", "Reorg"} & set(found)


@pytest.mark.parametrize(("axis", "sizes"), [(1, [24, 24]), (1, [16, 3, 29]), (2, [1, 5])])
def test_a_split_is_one_slice(axis, sizes):
    names = ", ".join(f"y{n}" for n in range(len(sizes)))
    text = f"(float[1,48,6,7] x) => ({names}) {{ t = Relu(x)  {names} = Split<axis={axis}>(t, sizes) }}"
    assert layers(check(model_of(text, sizes=sizes))).count("Slice") == 1


def test_crops_that_leave_a_gap_stay_crops():
    text = "(float[1,48,6,7] x) => (a, c) { a, b, c = Split<axis=1, num_outputs=3>(x) }"
    assert layers(check(model_of(text))) == ["Crop", "Crop"]


@pytest.mark.parametrize(
    ("reader", "weight", "expected"),
    [
        ("MaxPool<kernel_shape=[3,3], strides=[2,2], ceil_mode=1>(t)", [1], ["Pooling", "Pooling", "Concat"]),
        ("Conv<strides=[2,2], group=48>(t, k)", [48, 1, 3, 3], ["ConvolutionDepthWise"] * 2 + ["Concat"]),
        ("Conv(t, k)", [4, 48, 1, 1], ["Convolution", "Convolution", "BinaryOp"]),
        ("Conv(t, k)", [16, 48, 1, 1], ["Concat", "Convolution"]),
    ],
)
def test_what_shrinks_a_concatenation_reads_its_parts(reader, weight, expected):
    text = f"(float[1,32,8,9] a, float[1,16,8,9] b) => (y) {{ t = Concat<axis=1>(a, b)  y = {reader} }}"
    assert layers(check(model_of(text, k=rand(*weight)))) == expected


def test_a_norm_is_folded_before_its_convolution_is_split():
    text = """(float[1,16,h,w] a, float[1,16,h,w] b) => (y) {
        t = Concat<axis=1>(a, b)  u = Conv(t, k)  y = BatchNormalization(u, c, c, c, v) }"""
    model = model_of(text, k=rand(4, 32, 1, 1), c=rand(4), v=1 + rand(4) ** 2)
    assert layers(check(model, random_feeds(model, h=3, w=5))) == ["Convolution", "Convolution", "BinaryOp"]


@pytest.mark.parametrize(("channels", "widened"), [(58, 64), (18, 20), (36, 36)])
def test_odd_channels_inside_a_block_are_widened(channels, widened):
    text = f"""(float[1,16,6,7] x) => (y) {{
        a = Conv(x, w, c)  b = Sigmoid(a)  t = Conv<pads=[1,1,1,1], group={channels}>(b, v, c)  y = Conv(t, k) }}"""
    weights = {"w": rand(channels, 16, 1, 1), "v": rand(channels, 1, 3, 3), "k": rand(16, channels, 3, 3)}
    graph = check(model_of(text, c=rand(channels), **weights)).graph
    assert [layer.params["num_output"] for layer in graph if "num_output" in layer.params] == [widened, widened, 16]


def repeating(shape, *repeats):
    """As `repeat_interleave` is exported. Each repeat is an axis and a count."""
    lines, weights = ["t0 = Relu(x)"], {}
    for n, (axis, count) in enumerate(repeats):
        after = axis + 1
        lines += [f"u{n} = Unsqueeze(t{n}, axis{n})  v{n} = Tile(u{n}, times{n})  s{n} = Shape(t{n})"]
        lines += [f"larger{n} = Mul(s{n}, by{n})  t{n + 1} = Reshape(v{n}, larger{n})"]
        by = [count if a == axis else 1 for a in range(len(shape))]
        weights |= {f"axis{n}": [after], f"times{n}": [1] * after + [count] + by[after:], f"by{n}": by}
    header = f"(float[{','.join(map(str, shape))}] x) => (t{len(repeats)})"
    return model_of(f"{header} {{ {'  '.join(lines)} }}", **weights)


@pytest.mark.parametrize(
    ("shape", "axes"),
    [([1, 16, "h", "w"], [2, 3]), ([2, 16, 3, 5], [3, 2]), ([1, "h", "w", 16], [1, 2]), ([2, 3, 5, 16], [1, 2])],
)
def test_repeated_rows_and_columns_are_one_resize(shape, axes):
    model = repeating(shape, (axes[0], 2), (axes[1], 4))
    found = layers(check(model, random_feeds(model, h=3, w=5), random_feeds(model, h=1, w=2)))
    assert found.count("Interp") == 1 and "Tile" not in found


@pytest.mark.parametrize("repeats", [[(2, 3), (3, 3)], [(1, 2), (3, 2)], [(2, 2), (2, 2)], [(0, 2), (1, 2)]])
def test_other_repeats_keep_their_numbers(repeats):
    model = repeating([1, 16, "h", "w"], *repeats)
    check(model, random_feeds(model, h=3, w=5), random_feeds(model, h=1, w=2))
