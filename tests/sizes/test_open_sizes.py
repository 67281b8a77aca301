"""Models that are converted once and run at many sizes, and what their conversion assumes."""

import itertools

import numpy as np
import pytest
from support.checks import check, evaluated, layers
from support.models import model_of, rand, random_feeds

import pnnx_py
from pnnx_py._verify.runtimes import run_onnx

END = 2**63 - 1


def sweep(model, assumes, input_shapes=None, **ranges):
    """Right, in its numbers and in the shapes that it promises, at each of the sizes that the assumptions allow."""
    points = [dict(zip(ranges, values)) for values in itertools.product(*ranges.values())]
    allowed = [sizes for sizes in points if all(evaluated(claim, sizes) for claim in assumes)]
    conversion = check(model, *[random_feeds(model, **sizes) for sizes in allowed], input_shapes=input_shapes)
    assert allowed and conversion.manifest["assumes"] == assumes
    for sizes in allowed:
        outputs = run_onnx(model.SerializeToString(), random_feeds(model, **sizes))
        promised = [[evaluated(str(dim), sizes) for dim in port["shape"]] for port in conversion.manifest["outputs"]]
        assert promised == [list(y.shape) for y in outputs]
    return conversion


def test_a_skip_connection_needs_a_divisible_size():
    model = model_of(
        """(float[1,16,h,w] x) => (y) {
            low = MaxPool<kernel_shape=[4,2], strides=[4,2]>(x)
            up = Resize<coordinate_transformation_mode="asymmetric", nearest_mode="floor">(low, , scales)
            y = Concat<axis=1>(x, up)
        }""",
        scales=[1.0, 1, 4, 2],
    )
    conversion = sweep(model, ["h % 4 == 0", "w % 2 == 0"], h=range(1, 10), w=range(1, 5))
    assert conversion.manifest["inputs"][0]["shape"] == [1, 16, "h", "w"]
    assert conversion.manifest["outputs"][0]["shape"] == [1, 32, "h", "w"]


def test_rounding_up_allows_several_remainders():
    model = model_of(
        """(float[1,4,n] x) => (y) {
            half = Conv<strides=[2]>(x, w)
            quarter = Conv<strides=[2]>(half, w)
            up = ConvTranspose<strides=[2]>(quarter, u)
            y = Concat<axis=1>(half, up)
        }""",
        w=rand(4, 4, 1),
        u=rand(4, 4, 2),
    )
    sweep(model, ["n % 4 in (0, 3)"], n=range(1, 10))


def test_a_position_table_bounds_the_length():
    model = model_of(
        "(float[1,n,16] x) => (y) { n = Shape<start=1, end=2>(x) rows = Slice(table, zero, n) y = Add(x, rows) }",
        table=rand(12, 16),
        zero=[0],
    )
    sweep(model, ["n <= 12"], n=[1, 2, 11, 12, 13])


def test_a_mask_spans_the_past_and_the_new_tokens():
    model = model_of(
        """(float[1,total,1] mask, float[1,past,16] old, float[1,seq,16] new) => (y) {
            all = Concat<axis=1>(old, new)
            y = Mul(all, mask)
        }"""
    )
    conversion = sweep(model, ["past+seq == total"], total=range(2, 6), past=range(1, 4), seq=range(1, 3))
    assert conversion.manifest["inputs"][0]["shape"] == [1, "total", 1]


@pytest.mark.parametrize(
    ("body", "assumes"),
    [
        ("y = Squeeze(x)", ["n >= 2"]),
        ("y = Squeeze(x, one)", ["n == 1"]),
        ("y = Add(x, column)", ["n == 3"]),
        ("y = Slice(x, two, end, one)", ["n >= 3"]),
        ("y = Slice(x, zero, two, one)", []),
        ("y = Slice(x, minus, end, one)", []),
        ("n = Shape<start=1, end=2>(x) k = Sub(n, two) y = Slice(x, k, end, one)", ["n >= 2"]),
        ("y = Reshape(x, pairs)", ["n % 2 == 0"]),
    ],
)
def test_small_sizes_are_right_or_assumed_away(body, assumes):
    weights = {"zero": [0], "one": [1], "two": [2], "minus": [-2], "end": [END], "pairs": [-1, 32]}
    sweep(model_of(f"(float[1,n,16] x) => (y) {{ {body} }}", column=rand(3, 1), **weights), assumes, n=range(1, 7))


@pytest.mark.parametrize(
    "count",
    [
        "t = Mul(f, tenths) r = Ceil(t)",
        "t = Mul(f, tenths) u = Add(t, unit) r = Floor(u)",
        "t = Div(f, three) r = Ceil(t)",
        "t = Div(unit, f) u = Mul(t, f) r = Add(u, unit)",  # 1/41*41 is just below 1
        "r = Sqrt(f)",
        "big = Greater(f, three) r = Where(big, f, unit)",
    ],
)
def test_float_arithmetic_on_sizes_rounds_as_the_model_does(count):
    model = model_of(
        f"""(float[1,n] x) => (y, r) {{
            n = Shape<start=1>(x)
            f = Cast<to=1>(n)
            {count}
            k = Cast<to=7>(r)
            y = Slice(x, zero, k, one)
        }}""",
        zero=[0],
        one=[1],
        tenths=0.7,
        three=3.0,
        unit=1.0,
    )
    conversion = check(model, *[{"x": rand(1, n)} for n in (1, 2, 3, 9, 10, 20, 41, 47, 90)])
    assert conversion.manifest["assumes"] == []


def test_sizes_are_values_of_any_sign():
    model = model_of(
        """(float[1,n,m] x) => (y, z) {
            n = Shape<start=1, end=2>(x)
            m = Shape<start=2>(x)
            gap = Sub(n, m)
            y = Div(gap, two)
            f = Cast<to=1>(n)
            z = Mul(f, table)
        }""",
        two=[2],
        table=rand(64, 64),
    )
    conversion = sweep(model, [], n=[1, 4, 9], m=[1, 6])
    assert len(layers(conversion)) < 60


def test_window_partition_at_rank_6():
    model = model_of(
        """(float[1,h,w,16] x) => (y) {
            size = Shape<start=1, end=3>(x)
            counts = Div(size, four)
            rows, columns = Split<num_outputs=2>(counts)
            apart = Concat<axis=0>(one, rows, four, columns, four, minus)
            blocks = Reshape(x, apart)
            moved = Transpose<perm=[0,1,3,2,4,5]>(blocks)
            y = Reshape(moved, windows)
        }""",
        one=[1],
        four=[4],
        minus=[16],
        windows=[-1, 16, 16],
    )
    conversion = sweep(model, ["h % 4 == 0", "w % 4 == 0"], h=[4, 6, 16], w=[4, 12])
    assert layers(conversion) == ["Reshape", "Permute", "Reshape"]


def reshapes(conversion):
    return [layer for layer in conversion.graph if layer.type == "ncnn.Reshape"]


def test_reshape_needs_no_expression_where_0_and_minus_1_suffice():
    model = model_of(
        "(float[1,c,h,w] x) => (y) { c = Shape<end=2>(x) s = Concat<axis=0>(c, rest) y = Reshape(x, s) }", rest=[1, -1]
    )
    (layer,) = reshapes(sweep(model, [], c=[1, 16], h=[1, 3], w=[4]))
    assert [layer.params[name] for name in ("c", "h", "w", "shape_expr")] == [0, 1, -1, None]


def test_packed_channels_survive_the_loss_of_an_axis():
    model = model_of("(float[c,1,h,16] x) => (y) { y = Transpose<perm=[1,2,3,0]>(x) }")
    check(model, {"x": rand(24, 1, 2, 16)}, input_shapes={"x": ["c", 1, "h", 16]})


def test_a_lost_size_is_read_from_one_line_of_the_input():
    model = model_of(
        """(float[1,16,h,w] x) => (y) {
            s = Shape(x)
            flat = Reshape(x, tokens)
            soft = Softmax(flat)
            y = Reshape(soft, s)
        }""",
        tokens=[1, 16, -1],
    )
    last = reshapes(sweep(model, [], h=[1, 5], w=[1, 16]))[-1]
    assert len(last.inputs) == 2 and sum(size != 1 for size in last.inputs[1].shape) == 1


def test_an_open_batch():
    model = model_of(
        """(float[batch,16,h,5] x) => (y) {
            features = Conv<pads=[1,1,1,1]>(x, w)
            normal = InstanceNormalization(features, gamma, gamma)
            y = MaxPool<kernel_shape=[1,2]>(normal)
        }""",
        w=rand(16, 16, 3, 3),
        gamma=rand(16),
    )
    sweep(model, [], {"x": ["batch", 16, "h", 5]}, batch=[1, 2, 4], h=[1, 6])


def test_sizes_that_nothing_meets_are_an_error():
    model = model_of("(float[1,n] x) => (y, z) { y = Add(x, a) z = Concat<axis=0>(x, b) }", a=rand(3), b=rand(1, 4))
    with pytest.raises(pnnx_py.ShapeError, match="Concat"):
        pnnx_py.convert(model)


def test_an_open_size_that_must_broadcast_is_refused_with_the_way_out():
    text = "(float[1,n,16] x) => (y) { longer = Concat<axis=1>(x, rows) y = Sub(longer, x) }"
    model = model_of(text, rows=rand(1, 3, 16))
    with pytest.raises(pnnx_py.ShapeError, match=r"Sub.*broadcast as 1.*--input-shape"):
        pnnx_py.convert(model)
    check(model, random_feeds(model, n=1), input_shapes={"x": [1, 1, 16]})


def test_the_text_form_keeps_rounded_sizes():
    model = model_of(
        """(float[1,n] x) => (y) {
            n = Shape<start=1>(x) f = Cast<to=1>(n) t = Mul(f, tenths) r = Ceil(t) k = Cast<to=7>(r)
            y = Slice(x, zero, k, one)
        }""",
        zero=[0],
        one=[1],
        tenths=0.7,
    )
    graph = pnnx_py.from_text(pnnx_py.to_text(pnnx_py.load(model)))
    assert np.array_equal(pnnx_py.evaluate(graph, [rand(1, 10)], {"n": 10})[0], rand(1, 10)[:, :7])


def test_a_slice_from_an_open_start_passes_a_reshape():
    model = model_of(
        "(float[1,n,6] x) => (y) { t = Reshape(x, apart) y = Gather<axis=1>(t, last) }", apart=[1, -1, 2, 3], last=-2
    )
    sweep(model, ["n >= 2"], n=[2, 3, 16])


def test_counted_positions_must_lie_within_their_table():
    model = model_of(
        """(float[1,n] x) => (y) {
            n = Size(x) end = Add(n, two) places = Range(two, end, one) row = Unsqueeze(places, front)
            y = Gather(table, row)
        }""",
        one=1,
        two=2,
        front=[0],
        table=rand(12, 16),
    )
    sweep(model, ["n <= 10"], n=[1, 10, 11])


def test_the_text_form_keeps_the_assumptions():
    text = pnnx_py.to_text(pnnx_py.load(model_of("(float[1,4,h,8] x) => (y) { y = SpaceToDepth<blocksize=2>(x) }")))
    assert pnnx_py.convert(pnnx_py.from_text(text)).manifest["assumes"] == ["h % 2 == 0"]


def test_sizes_that_share_an_axis_of_the_mat_cannot_be_read():
    model = model_of("(float[a,b,c,d,e] x) => (y) { y = ReduceSum(x, axes) }", axes=[1])
    with pytest.raises(pnnx_py.UnsupportedError, match="--input-shape x="):
        pnnx_py.convert(model, input_shapes={"x": list("abcde")})


@pytest.mark.parametrize("rows", ["y = Concat<axis=1>(t, t, t, t)", "s = Slice(t, two, end, one) y = Tile(s, times)"])
def test_an_input_may_have_to_match_a_computed_size(rows):
    model = model_of(
        f"(float[1,n,m] x, float[1,k] other) => (z) {{ t = Flatten(x) {rows} z = Concat<axis=0>(y, other) }}",
        two=[2],
        end=[END],
        one=[1],
        times=[1, 4],
    )
    manifest = pnnx_py.convert(model).manifest
    for sizes in manifest["sample_sizes"]:
        assert all(evaluated(claim, sizes) for claim in manifest["assumes"])
        check(model, random_feeds(model, **sizes))


def test_a_quotient_is_read_from_a_coarser_one():
    model = model_of(
        """(float[n] x) => (y) {
            t = Reshape(x, halves) n = Shape<start=1>(t) more = Add(n, two) k = Div(more, three)
            y = Slice(t, zero, k, one)
        }""",
        halves=[2, -1],
        zero=[0],
        one=[1],
        two=[2],
        three=[3],
    )
    assert layers(sweep(model, ["n % 2 == 0"], n=range(1, 15))) == ["Reshape", "Crop"]


def test_the_free_size_of_a_window_partition_is_the_channel_count():
    model = model_of(
        """(float[h,w,16] x) => (y) {
            height = Shape<end=1>(x)
            width = Shape<start=1, end=2>(x)
            rows = Div(height, four)
            columns = Div(width, four)
            target = Concat<axis=0>(rows, four, columns, four, free)
            blocks = Reshape(x, target)
            windows = Transpose<perm=[0,2,1,3,4]>(blocks)
            y = MatMul(windows, weight)
        }""",
        four=[4],
        free=[-1],
        weight=rand(16, 16),
    )
    sweep(model, ["h % 4 == 0", "w % 4 == 0"], h=range(1, 9), w=range(1, 13))


@pytest.mark.parametrize("offset", [40, 0])
def test_a_start_that_falls_with_the_size_reads_the_end_of_a_table(offset):
    model = model_of(
        """(float[n] x) => (y) {
            length = Shape(x)
            start = Sub(offset, length)
            bias = Slice(table, start, end)
            y = Add(x, bias)
        }""",
        offset=[offset],
        end=[END],
        table=rand(40),
    )
    sweep(model, ["n <= 40"], n=[1, 7, 40])


def test_the_window_count_of_a_padded_image_divides_itself():
    model = model_of(
        """(float[h,w] x) => (y) {
            size = Shape(x)
            over = Mod(size, four)
            short = Sub(four, over)
            extra = Mod(short, four)
            amounts = Concat<axis=0>(none, extra)
            padded = Pad(x, amounts)
            windows = Reshape(padded, rows)
            count = Shape<end=1>(windows)
            batch = Div(count, count)
            target = Concat<axis=0>(batch, rows)
            y = Reshape(windows, target)
        }""",
        four=[4],
        none=[0, 0],
        rows=[-1, 16],
    )
    conversion = sweep(model, [], h=range(1, 6), w=range(3, 6))
    assert conversion.manifest["outputs"][0]["shape"] == [1, "((h+3)//4)*((w+3)//4)", 16]


def test_a_frame_count_in_floats_is_a_plain_quotient():
    model = model_of(
        """(float[n] x) => (y) {
            size = Shape(x)
            length = Cast<to=1>(size)
            rest = Sub(length, five)
            steps = Div(rest, five)
            frames = Add(steps, one)
            whole = Ceil(frames)
            count = Cast<to=7>(whole)
            y = Expand(one, count)
        }""",
        five=[5.0],
        one=[1.0],
    )
    assert sweep(model, [], n=range(1, 12)).manifest["outputs"][0]["shape"] == ["((n+4)//5)"]


def test_an_open_padding_is_undone_as_tensorflow_does():
    model = model_of(
        """(float[n] x) => (y) {
            size = Shape(x)
            short = Neg(size)
            extra = Mod(short, four)
            amounts = Pad(extra, in_front)
            padded = Pad(x, amounts)
            squares = Mul(padded, padded)
            none = Equal(extra, zero)
            mark = Cast<to=7>(none)
            far = Mul(largest, mark)
            some = Not(none)
            unmarked = Cast<to=7>(some)
            cut = Mul(unmarked, extra)
            end = Sub(far, cut)
            y = Slice(squares, zero, end)
        }""",
        four=[4],
        zero=[0],
        in_front=[1, 0],
        largest=[2**31 - 1],
    )
    assert sweep(model, [], input_shapes={"x": ["n"]}, n=range(1, 10)).manifest["outputs"][0]["shape"] == ["n"]
