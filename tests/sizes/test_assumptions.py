"""What reaches the manifest of the open sizes: their names, and only the assumptions that were used."""

import pytest
from support.checks import check, evaluated
from support.models import model_of, node_model, rand, random_feeds

import pnnx_py

DECLINING = """
stage raise

rule demanding for NEED in least,multiple,equal
  match y = onnx.Relu(x)
  let h, w = shape(x)
  let _ = at_least(h, 100, "h") if "{NEED}" == "least" else assume(h, h // 8 * 8 if "{NEED}" == "multiple" else w)
  when False
  replace y = x

rule modest
  match y = onnx.Relu(x)
  when not known(dim(x, 0) >= 2)
  let _ = at_least(dim(x, 1), 3, "w")
  replace y = F.relu(x)
"""


def test_a_rule_that_declines_leaves_no_assumption(tmp_path):
    (tmp_path / "rules.pnnxir").write_text(DECLINING)
    model = model_of("(float[h,w] x) => (y) { y = Relu(x) }")
    conversion = check(model, random_feeds(model, h=1, w=3), pipeline=pnnx_py.Pipeline(tmp_path))
    assert conversion.manifest["assumes"] == ["w >= 3"]
    assert conversion.manifest["outputs"][0]["shape"] == ["h", "w"]
    assert conversion.graph.sizes.solutions == []


@pytest.mark.parametrize("names", [("class", "min"), ("h²", "h2"), ("a-b", "a+b"), ("floor", "ﬁt"), ("2nd", "größe")])
def test_any_names_give_expressions_that_evaluate(names):
    model = node_model("MaxPool", [1, 4, "h", "w"], kernel_shape=[3, 3])
    for dim, name in zip(model.graph.input[0].type.tensor_type.shape.dim[2:], names):
        dim.dim_param = name
    manifest = check(model, {"x": rand(1, 4, 5, 9)}).manifest
    sizes = dict(zip(manifest["inputs"][0]["shape"][2:], (5, 9)))
    assert [evaluated(size, sizes) for size in manifest["outputs"][0]["shape"][2:]] == [3, 7]
    assert [evaluated(claim, sizes) for claim in manifest["assumes"]] == [True, True]


@pytest.mark.parametrize("step", [2, 3])
def test_a_stepped_slice_from_the_end_of_a_divided_axis(step):
    text = "(float[n] x) => (y) { rows = Reshape(x, shape) y = Slice(rows, start, end, axis, step) }"
    model = model_of(text, shape=[-1, 8], start=[-6], end=[2**63 - 1], axis=[0], step=[step])
    check(model, *[random_feeds(model, n=8 * rows) for rows in range(1, 10)])
