"""pnnx's IR files: graphs that pnnx-py saved, and graphs as pnnx writes them."""

import json
import zipfile

import numpy as np
import pytest
from support.checks import assert_computes
from support.command import command, pnnx
from support.models import model_of, rand, saved
from support.pnnx_samples import CLASSIFIER, CLASSIFIER_WEIGHTS, SAVED, SAVED_WEIGHTS, written

import pnnx_py
from pnnx_py import LimitError, ModelError, OptionError, UnsupportedError
from pnnx_py._verify.runtimes import run_onnx

NET = """(float[n,16,h,w] "an image", int32[3] "7", bool flag) => (y, "y=2", z) {
    c = Conv<strides=[2,2], pads=[1,1,1,1]>("an image", weight)
    u = Resize(c, "", twice)
    r = LeakyRelu<alpha=0.25>(u)
    y = Add(r, "an image")
    m = GlobalAveragePool(y)
    "y=2" = Where(flag, m, low)
    s = Shape<start=2, end=3>(c)
    k = Cast<to=7>("7")
    z = Mul(s, k) }"""
FEEDS = {"an image": rand(2, 16, 6, 10), "7": np.array([3, 4, 5], np.int32), "flag": np.array(True)}
SHAPES = {"an image": ["n", 16, "h", "w"]}


def net(text=NET):
    return model_of(text, weight=rand(16, 16, 3, 3), twice=[1.0, 1, 2, 2], low=-1e30)


def expect(path, feeds, want, **options):
    conversion = pnnx_py.convert(path, **options)
    assert_computes(conversion, feeds, want)
    return conversion


def graph_of(*lines, shape="(1,16,4)f32"):
    """The lines read `x` and make `y`."""
    return "\n".join(["7767517", "0 0", f"pnnx.Input in0 0 1 x #x={shape}", *lines, "pnnx.Output out0 1 0 y"])


@pytest.fixture
def param(tmp_path):
    return pnnx_py.save_ir(pnnx_py.load(net(), input_shapes=SHAPES), tmp_path)[0]


def test_a_saved_graph_keeps_its_numbers_names_types_sizes_and_assumptions(param):
    ours = expect(param, FEEDS.values(), run_onnx(net().SerializeToString(), FEEDS)).manifest
    direct = pnnx_py.convert(net(), input_shapes=SHAPES).manifest
    assert ours["assumes"] and all(ours[key] == direct[key] for key in ("inputs", "outputs", "assumes"))


def test_saving_again_gives_the_same_bytes(param, tmp_path):
    for path in pnnx_py.save_ir(pnnx_py.load(param), tmp_path / "again"):
        assert path.read_bytes() == (tmp_path / path.name).read_bytes()


def test_the_files_have_the_forms_that_tools_for_pnnx_expect(param):
    assert "nn.Conv2d" in (text := param.read_text()) and "expr=add(@0,@1)" in text and "=()" not in text
    with zipfile.ZipFile(param.with_suffix(".bin")) as archive:
        assert {(entry.compress_type, entry.flag_bits & 8) for entry in archive.infolist()} == {(0, 0)}


def test_an_edit_may_use_the_cores_operators_and_pnnxs(param):
    lines = param.read_text().replace("stride=(2,2)", "stride=2").splitlines()
    [position] = [n for n, line in enumerate(lines) if line.startswith("F.leaky_relu")]
    source, result = lines[position].split()[4:6]
    lines[position : position + 1] = [f"nn.Softsign a 1 1 {source} mine", f"F.sigmoid b 1 1 mine {result}"]
    param.write_text("\n".join(lines))
    edited = net(NET.replace("r = LeakyRelu<alpha=0.25>(u)", "t = Softsign(u)\nr = Sigmoid(t)"))
    expect(param, FEEDS.values(), run_onnx(edited.SerializeToString(), FEEDS))


def test_open_sizes_of_a_saved_graph_can_be_fixed_within_its_assumptions(param):
    want = run_onnx(net().SerializeToString(), FEEDS)
    assert not expect(param, FEEDS.values(), want, input_shapes={"an image": [2, 16, 6, 10]}).graph.sizes.symbols
    with pytest.raises(ModelError, match=r"line \d+: the graph needs .*h.*, which the input shapes break"):
        pnnx_py.convert(param, input_shapes={"an image": [2, 16, 7, 10]})


def test_version_1_of_the_format_keeps_opening(tmp_path):
    x, w = rand(1, 16, 6), SAVED_WEIGHTS["op_5.weight"]
    want = (np.einsum("oi,nil->nol", w[..., 0], x).reshape(1, 16, 3, 2).sum(3) * 0.5 + 6).astype(np.float32)
    conversion = expect(written(tmp_path, SAVED, SAVED_WEIGHTS), [x], [want, want.argmax(1, keepdims=True)])
    assert [entry["name"] for entry in conversion.manifest["outputs"]] == ["the sums", "best"]
    assert conversion.manifest["assumes"] == ["t % 2 == 0"]


def test_only_a_raised_graph_is_saved(tmp_path):
    pnnx_py.convert(graph := pnnx_py.load(net()))
    with pytest.raises(OptionError, match="converted already"):
        pnnx_py.save_ir(graph, tmp_path)


def test_the_commands_save_inspect_and_convert_a_graph(tmp_path):
    pnnx("convert", saved(net(), tmp_path), "--save-ir")
    param = tmp_path / "model.pnnx.param"
    report = json.loads(pnnx("inspect", param, "--json").stdout)
    assert report["converts"] and report["parameters"] == 16 * 16 * 9
    pnnx("convert", param, "--output-dir", tmp_path / "out")
    assert (tmp_path / "out/model.ncnn.bin").read_bytes() == (tmp_path / "model.ncnn.bin").read_bytes()
    assert "it would replace the model" in command("convert", param, "--save-ir").text
    assert "converted already" in command("convert", tmp_path / "model.ncnn.param").text
    assert "cannot be verified or cut" in command("convert", param, "--end-at", "3").text


def classified(x):
    w = CLASSIFIER_WEIGHTS
    image = np.einsum("oi,nihw->nohw", w["conv.weight"][..., 0, 0], x) + w["conv.bias"][:, None, None]
    tokens = np.clip(image * w["scale.data"] + 1, 0, 6).reshape(1, 16, -1)[..., : x.shape[2]]
    return [tokens, tokens.mean(2) @ w["fc.weight"].T]


@pytest.mark.parametrize("shapes", [{}, {"": [1, 3, 5, 7]}])
def test_a_graph_as_pnnx_writes_it(tmp_path, shapes):
    x, path = rand(1, 3, 5, 7), written(tmp_path, CLASSIFIER, CLASSIFIER_WEIGHTS)
    conversion = expect(path, [x], classified(x), input_shapes=shapes)
    assert conversion.manifest["inputs"][0]["shape"] == shapes.get("", [1, 3, "in0_2", "in0_3"])


@pytest.mark.parametrize(
    "change", [lambda t: "\ufeff" + t, lambda t: t.replace("\n", " \r\n\r\n"), lambda t: t.replace(" ", "\t")]
)
def test_a_file_saved_on_windows_reads_the_same(tmp_path, change):
    texts = [
        pnnx_py.to_text(pnnx_py.load(written(tmp_path, t, CLASSIFIER_WEIGHTS)))
        for t in (CLASSIFIER, change(CLASSIFIER))
    ]
    assert texts[0] == texts[1]


def test_sizes_are_never_frozen_or_changed_silently(tmp_path):
    relu = "F.relu r 1 1 x y"
    assert pnnx_py.convert(written(tmp_path, graph_of(relu, shape="(?,%t,%t)f32"))).manifest["inputs"][0]["shape"] == [
        *("in0_0", "t", "t")
    ]
    with pytest.raises(OptionError, match="t is one size in the file"):
        pnnx_py.convert(tmp_path / "model.pnnx.param", input_shapes={"": [1, 2, 3]})
    with pytest.raises(OptionError, match="is fixed at 4"):
        pnnx_py.convert(written(tmp_path, graph_of(relu)), input_shapes={"": [1, 16, 8]})
    baked = graph_of("Tensor.reshape r 1 1 x y shape=(1,64)", shape="(1,16,?)f32")
    assert pnnx_py.convert(written(tmp_path, baked)).manifest["assumes"] == ["in0_2 == 4"]
    with pytest.raises(OptionError, match="has no shape"):
        pnnx_py.convert(written(tmp_path, graph_of(relu).replace(" #x=(1,16,4)f32", "")))


@pytest.mark.parametrize(("stated", "want"), [("(3)i64", [1, -1, 0]), ("(3)f32", [1.75, -1.75, 0.5])])
def test_div_of_integers_truncates_where_the_result_is_stated_to_be_whole(tmp_path, stated, want):
    text = graph_of(f"pnnx.Expression e 1 1 x y expr=div(@0,4) #y={stated}", shape="(3)i64")
    expect(written(tmp_path, text), [np.array([7, -7, 2])], [want])


def test_weights_in_half_precision(tmp_path):
    text = graph_of(
        "pnnx.Attribute a 0 1 a @data=(4)f16",
        "pnnx.Attribute b 0 1 b @data=(4)bf16",
        "pnnx.Expression e 3 1 x a b y expr=add(mul(@0,@1),@2)",
    )
    weights = {"a.data": np.float16([1, 2, 3, 4]), "b.data": np.uint16([0x3F80, 0xC000, 0, 0x3F00])}
    expect(written(tmp_path, text, weights), [rand(1, 16, 4)], [rand(1, 16, 4) * [1, 2, 3, 4] + [1, -2, 0, 0.5]])


def test_a_rule_of_the_users_raises_an_unknown_operator(tmp_path):
    path = written(tmp_path, graph_of("mine::twice t 1 1 x y times=2"))
    with pytest.raises(UnsupportedError, match=r"'t \(line 4\)'\n.*no rule for pt.mine.twice"):
        pnnx_py.convert(path)
    (tmp_path / "r.pnnxir").write_text(
        "stage raise\nrule twice\n  match y = pt.mine.twice(x, times=n)\n  replace y = x*n"
    )
    expect(path, [rand(1, 16, 4)], [2 * rand(1, 16, 4)], pipeline=pnnx_py.Pipeline([tmp_path / "r.pnnxir"]))


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("F.relu r 1 1 x y slope=2", "has no parameter 'slope'"),
        ("F.gelu r 1 1 x y approximate=fast", "approximate cannot be 'fast'"),
        ("F.softmax r 1 1 x y dim=1.5", "dim cannot be 1.5"),
        ("F.normalize r 1 1 x y eps=(1,2)", "eps cannot be (1, 2)"),
        ("nn.AvgPool1d r 1 1 x y kernel_size=2 count_include_pad=None", "count_include_pad cannot be None"),
        ("F.softmax r 1 1 x y", "needs the parameter 'dim'"),
        ("F.softmax r 1 1 x y dim=1 dim=2", "'dim' is given twice"),
        ("F.softmax r 1 1 x y dim=7", "axis 7 is out of range"),
        ("F.relu r 2 1 x x y", "too many inputs"),
        ("F.relu r 1 1 x x", "made twice"),
        ("F.relu r 1 1 x y #y=(1,16,5)f32", "but the file says"),
        ("F.interpolate r 1 1 x y size=(8) mode=linear antialias=True", "antialias=True is not handled"),
        ("Tensor.reshape r 2 1 x x y $input=x $shape=x", "its shape must be known at conversion time"),
        ("nn.Linear fc 1 1 x y bias=True in_features=4 out_features=2 @weight=(2,4)f32", "bias=True does not fit"),
        ("nn.Linear fc 1 1 x y in_features=4 out_features=3 @weight=(2,4)f32", "out_features=3 does not fit"),
        ("nn.Linear fc 1 1 x y @weight=(2,4)f32 @bias=(2)f32", "the weight fc.bias is missing"),
        ("nn.Linear fc 1 1 x y @weight=(99999999999,4)f32", "has 32 bytes"),
        ("pnnx.Expression e 1 1 x y expr=add(@0,@1)", "@1 is past"),
        ("pnnx.Expression e 1 1 x y expr=frobnicate(@0)", "no rule for pt.torch.frobnicate"),
        ("pnnx.Expression e 1 1 x y expr=" + "neg(" * 150 + "@0" + ")" * 150, "nesting of an expression"),
        ("pnnx.Expression e 1 1 x y expr=" + "1" * 70_000, "characters in a value"),
        ("torch.ones e 0 1 y size=(99999,99999,99999)", "past the limit"),
        ("pnnx.Format f 0 0 version=2", "upgrade"),
    ],
    ids=lambda text: text[:50],
)
def test_what_is_not_understood_is_refused_with_its_line(tmp_path, line, message):
    with pytest.raises((ModelError, UnsupportedError), match="line 4") as caught:
        pnnx_py.convert(written(tmp_path, graph_of(line), {"fc.weight": rand(2, 4)}))
    assert message in str(caught.value)


def test_a_damaged_compressed_or_missing_archive_is_refused(tmp_path):
    archive = (path := written(tmp_path, CLASSIFIER, CLASSIFIER_WEIGHTS)).with_suffix(".bin")
    good = archive.read_bytes()
    for data, message in [(good[:99] + b"?" + good[100:], "conv.weight .* is damaged"), (good[:-30], "truncated")]:
        archive.write_bytes(data)
        with pytest.raises(ModelError, match=message):
            pnnx_py.load(path)
    with zipfile.ZipFile(archive, "w", zipfile.ZIP_DEFLATED) as bomb:
        bomb.writestr("conv.weight", bytes(1 << 22))
    with pytest.raises(ModelError, match="is compressed"):
        pnnx_py.load(path)
    archive.unlink()
    with pytest.raises(ModelError, match="cannot read the weights"):
        pnnx_py.load(path)


def test_tuples_that_double_on_each_line_meet_a_limit(tmp_path):
    lines = [f"prim::TupleConstruct t 2 1 {n or 'x'} {n or 'x'} {n + 1}" for n in range(60)]
    with pytest.raises(LimitError, match="items in a list"):
        pnnx_py.load(written(tmp_path, graph_of(*lines)))
