"""`--cpp`. One program, `app.cpp`, calls all the headers, as compiling takes most of the time."""

from pathlib import Path

import numpy as np
import onnx
import pytest
from support.checks import assert_close
from support.command import command, pnnx
from support.cpp import compile_cpp, counting, results_of, run_cpp, tensor
from support.models import model_of, rand, saved

import pnnx_py
from pnnx_py._ncnn import cpp
from pnnx_py._verify.runtimes import run_onnx

CNN = model_of(
    """(float[1,h,w,3] image) => (heat) {
        t = Transpose<perm=[0,3,1,2]>(image)
        c = Conv<pads=[1,1,1,1]>(t, weight)
        p = MaxPool<kernel_shape=[4,4], strides=[4,4]>(c)
        u = Resize<mode="nearest">(p, , scales)
        heat = Add(c, u) }""",
    weight=rand(16, 3, 3, 3),
    scales=[1.0, 1, 4, 4],
)
LAYOUTS = model_of("(float[2,n,3,m,1,3] x, float s) => (y, t) { y = Concat<axis=1>(x, x)\n t = Neg(s) }")
TYPED = model_of(
    """(int64[1,n] ids, bool[1,n] mask, uint8[n] bytes) => (best, hidden, sum) {
        rows = Gather(table, ids)
        best = ArgMax<axis=2>(rows)
        hidden = Not(mask)
        f = Cast<to=1>(bytes)
        sum = ReduceSum(f) }""",
    table=rand(5, 16),
)
ROUNDED = model_of(
    '(float[1,1,1,n] x, float[1,1,1,m] z) => (y) { r = Resize<mode="nearest">(x, , s)\n y = Add(r, z) }',
    s=[1, 1, 1, 0.7],
)
NAMES = ["class", "a.b", "A/B", "图像", "0", "errno", '*/"??/\\\n#error$x']


def oddly_named():
    inputs = [onnx.helper.make_tensor_value_info(name, onnx.TensorProto.FLOAT, ['长度"\n']) for name in NAMES]
    model = model_of("(float[1] x) => (NULL) { NULL = Sum(x) }")
    del model.graph.input[:]
    model.graph.input.extend(inputs)
    model.graph.node[0].input[:] = NAMES
    return model


def reference(model, **feeds):
    return run_onnx(model.SerializeToString(), feeds)


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("app")
    pnnx("convert", saved(CNN, folder, "cnn.onnx"), "--cpp", "--mean", "1,2,3", "--std", "4")
    for stem, model in {"layouts": LAYOUTS, "typed": TYPED, "rounded": ROUNDED}.items():
        pnnx_py.convert(model).save(folder, stem, cpp=True)
    pnnx_py.convert(oddly_named(), blob_names={"in0": '"??/\\', "out0": "图"}).save(folder, "names", cpp=True)
    return folder


@pytest.fixture(scope="module")
def printed(folder):
    return results_of(Path(__file__).with_name("app.cpp"), folder)


@pytest.mark.parametrize("label", ["mat", "mat again", "borrowed mat", "tensor"])
def test_a_cnn_takes_a_photo(printed, label):
    assert_close([tensor(printed[label])], reference(CNN, image=(counting(1, 8, 12, 3) - np.float32([1, 2, 3])) / 4))


def test_tensors_keep_the_shapes_of_the_model(printed):
    want = reference(LAYOUTS, x=counting(2, 5, 3, 7, 1, 3), s=np.array(3, np.float32))
    assert_close([tensor(printed["six axes"]), tensor(printed["scalar"])], want)


def test_integers_and_booleans_have_their_types(printed):
    want = reference(TYPED, ids=np.array([[4, 0, 2]]), mask=np.bool_([[1, 0, 1]]), bytes=np.uint8([255, 0, 7]))
    assert_close([tensor(printed[label]) for label in ("best", "hidden", "sum")], want)


def test_an_assumption_may_round_as_floats_do(printed):
    assert tensor(printed["rounded"]).shape == (1, 1, 1, 7)
    assert "mul(n,0.7)" in printed["badly rounded"] and printed["badly rounded"].endswith("but m = 6, n = 10")


@pytest.mark.parametrize(
    ("label", "error"),
    [
        ("not loaded", "the model is not loaded"),
        ("no files", "ncnn cannot load nowhere/cnn.ncnn.param"),
        ("assumption", "the model assumes w % 4 == 0, but h = 8, w = 13"),
        ("grey", "the input image must have the shape [3, h, w], not [1, 8, 12]"),
        ("bytes", "the input image takes a Mat of floats, unpacked and without a batch"),
        ("few values", "the input image has the shape [1, 8, 12, 3], but 5 values"),
        ("empty", "the input image has the shape [1, 0, 12, 3], but ncnn has no empty tensors"),
        ("unset", "the input image must have the shape [1, h, w, 3], not []"),
        ("other length", "the input mask must have the shape [1, n], not [1, 2]; earlier inputs have n = 3"),
    ],
)
def test_a_wrong_call_is_named(printed, label, error):
    assert printed[label] == error


def test_names_stay_text(printed):
    assert tensor(printed["names"]).tolist() == [7, 14]


def test_formulas_have_the_values_that_python_gives(tmp_path):
    formulas = {
        "((n-12)//4)": -1,
        "((n-1)//4)*3-max(n,11)+min(2,n)": -3,
        "n % 4 in (1, 2)": 1,
        "n*n*n*n*n*n*n*n*n*n >= 2147483647": 1,
        "floor(mul(n,0.7))": 7,
        "ceil(sqrt(add(1/2*n,fmax(n,11.5))))": 5,
        "floor(div(sub(n,0.5),fmin(n,2.0)))": 4,
    }
    helpers = "\n".join(cpp.HELPERS.values())
    prints = "".join(f'std::printf("%d\\n", int({cpp.expression(formula)}));' for formula in formulas)
    (source := tmp_path / "formulas.cpp").write_text(
        "".join(f"#include <{name}>\n" for name in ("algorithm", "cmath", "cstdio", "map", "string"))
        + f"namespace detail {{ using Size = long long;\n{helpers} }}\n"
        + f'int main() {{ std::map<std::string, detail::Size> sizes{{{{"n", 10}}}}; {prints} }}\n'
    )
    assert list(map(int, run_cpp(source, tmp_path))) == list(formulas.values())


def test_android_assets_are_loaded_by_calls_that_ncnn_has(folder, tmp_path):
    """Android's own headers are stood in for, so this only compiles."""
    (tmp_path / "android").mkdir()
    (tmp_path / "android" / "asset_manager.h").write_text("struct AAsset;\nstruct AAssetManager;\n")
    for name in ("android/bitmap.h", "android/log.h", "jni.h"):
        (tmp_path / name).write_text("#pragma once\n" + "struct JNIEnv;\nusing jobject = void*;\n" * (name == "jni.h"))
    (source := tmp_path / "android.cpp").write_text(
        '#include "cnn_ncnn.hpp"\nbool load(AAssetManager* assets) { return cnn_ncnn::Model().load(assets).ok(); }\n'
    )
    compile_cpp(source, "-fsyntax-only", "-D__ANDROID_API__=21", f"-I{folder}", f"-I{tmp_path}")


def test_the_header_is_written_only_on_request_and_is_ascii(tmp_path):
    path = saved(oddly_named(), tmp_path, "3d 模型.onnx")
    header = tmp_path / "3d 模型_ncnn.hpp"
    assert not command("convert", path).status and not header.exists()
    assert str(header) in command("convert", path, "--cpp").text
    text = header.read_text("ascii")
    assert "namespace model_3d_ncnn {" in text and "#error" not in text


def test_the_example_classifies(tmp_path):
    examples = Path(__file__).parents[2] / "examples"
    pnnx_py.convert(examples / "classifier.onnx", std=255).save(tmp_path, "classifier", cpp=True)
    want = reference(onnx.load(examples / "classifier.onnx"), image=np.full((1, 3, 32, 32), 128 / 255, np.float32))
    got = [float(line.split()[-1]) for line in run_cpp(examples / "classify.cpp", tmp_path)]
    np.testing.assert_allclose(got, want[0].ravel(), atol=2e-3)
