"""Rules can ask which device and release the files are meant for."""

import pytest
from support.checks import check, layers
from support.models import model_of

import pnnx_py

MODEL = model_of("(float[1,16,4,4] x) => (y) { y = Relu(x) }")


def converted_with(guard, folder, **options):
    rule = f"stage lower\nrule clip\n  match y = F.relu(x)\n  when {guard}\n  replace y = ncnn.Clip(x, min=0.0)\n"
    (folder / "rules.pnnxir").write_text(rule)
    return layers(check(MODEL, pipeline=pnnx_py.Pipeline(folder), **options))


@pytest.mark.parametrize(
    ("devices", "target", "fires"),
    [("'x86'", "x86", True), ("'x86'", None, False), ("'x86', 'arm'", None, True), ("'x86', 'arm'", "vulkan", False)],
)
def test_a_choice_is_made_only_if_it_gains_on_every_device_in_question(devices, target, fires, tmp_path):
    assert converted_with(f"target_within({devices})", tmp_path, target=target) == ["Clip" if fires else "ReLU"]


@pytest.mark.parametrize(("release", "fires"), [(None, True), (20260526, True), (20250503, False)])
def test_a_rule_asks_for_a_release(release, fires, tmp_path):
    assert converted_with("target_since(20260526)", tmp_path, ncnn_version=release) == ["Clip" if fires else "ReLU"]


def test_an_unknown_target_is_refused():
    with pytest.raises(pnnx_py.OptionError, match="arm, x86, vulkan"):
        pnnx_py.convert(MODEL, target="riscv")
