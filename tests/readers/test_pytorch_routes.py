"""The three ways in from PyTorch: a .pt2 file, TorchScript and a module."""

import json
import runpy

import pytest
from support.checks import assert_close, assert_computes, run_files
from support.command import command, pnnx

import pnnx_py

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore::DeprecationWarning", "ignore::torch.jit.TracerWarning")


class Pyramid(nn.Module):
    def __init__(self):
        super().__init__()
        torch.manual_seed(0)
        self.body = nn.Sequential(nn.Conv2d(3, 16, 3, 2, 1), nn.BatchNorm2d(16), nn.ReLU(), nn.Dropout())

    def forward(self, image):
        features = self.body(image)
        return {"features": features, "pooled": F.adaptive_avg_pool2d(features, 3).flatten(1)}


def assert_files_compute(folder, model, *sizes):
    manifest = json.loads((folder / "model.ncnn.json").read_text())
    assert [port["name"] for port in manifest["inputs"] + manifest["outputs"]] == ["image", "features", "pooled"]
    for x in (torch.randn(1, 3, *size) for size in sizes):
        got = run_files(folder / "model.ncnn.param", folder / "model.ncnn.bin", manifest, [x.numpy()])
        assert_close(got, [y[0].detach().numpy() for y in model(x).values()])


def test_a_pt2_file_with_open_sizes(tmp_path):
    model, free = Pyramid().eval(), torch.export.Dim.DYNAMIC
    program = torch.export.export(model, (torch.rand(1, 3, 20, 28),), dynamic_shapes=[{2: free, 3: free}])
    torch.export.save(program, tmp_path / "model.pt2")
    done = pnnx("convert", tmp_path / "model.pt2", "--verify")
    assert "verified: matches PyTorch" in done.stdout and not done.stderr
    assert_files_compute(tmp_path, model, (20, 28), (33, 15))


def test_torchscript_by_the_command_line_of_pnnx(tmp_path):
    model = Pyramid().eval()
    torch.jit.trace(model, torch.rand(1, 3, 20, 28), strict=False).save(path := tmp_path / "model.pt")
    assert not pnnx(path, "inputshape=[1,3,20,28]", "inputshape2=[1,3,16,16]", "fp16=0").stderr
    assert_files_compute(tmp_path, model, (20, 28), (33, 15))
    assert "verified: matches PyTorch" in command("verify", path).text

    got = runpy.run_path(tmp_path / "model_ncnn.py")["test_inference"]()
    torch.manual_seed(0)
    torch.testing.assert_close(got, tuple(model(torch.rand(1, 3, 20, 28)).values()))


def test_a_module_is_converted_for_inference_and_left_as_it_was():
    model, x = Pyramid(), torch.rand(1, 3, 20, 28)
    conversion = pnnx_py.convert(model, example_inputs=x, input_shapes={"image": [1, 3, "h", "w"]})
    assert model.training and model.body[1].num_batches_tracked == 0
    assert any("training mode" in note for note in conversion.graph.notes)
    x = torch.randn(1, 3, 33, 15)
    assert_computes(conversion, [x.numpy()], [y.detach() for y in model.eval()(x).values()])
