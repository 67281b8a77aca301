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


class Turn(nn.Module):
    def forward(self, z):
        return z * (1 - 2j), z.abs()


def test_complex_tensors_have_their_parts_along_a_last_axis(tmp_path):
    torch.manual_seed(0)
    z = torch.rand(16, 5, dtype=torch.complex64)
    torch.jit.trace(Turn(), z).save(path := tmp_path / "model.pt")
    assert "'z' is complex" in command(path, "inputshape=[16,5]c64").text
    torch.testing.assert_close(runpy.run_path(tmp_path / "model_ncnn.py")["test_inference"](), Turn()(z))
    assert "verified: matches PyTorch" in command("verify", path).text

    want = [torch.view_as_real(z * (1 - 2j)), z.abs()]
    for conversion in (
        pnnx_py.convert(path),
        pnnx_py.convert(Turn(), example_inputs=z),
        pnnx_py.convert(torch.export.export(Turn(), (z,))),
    ):
        assert_computes(conversion, [torch.view_as_real(z).numpy()], want)


class Nested(nn.Module):
    def forward(self, pair, named):
        return pair[0] - pair[1] * named["scale"]


def test_a_trace_that_takes_lists_and_dicts(tmp_path):
    a, b, c = torch.rand(16, 3), torch.rand(16, 3), torch.rand(3)
    torch.jit.trace(Nested(), ([a, b], {"scale": c})).save(path := tmp_path / "model.pt")
    conversion = pnnx_py.convert(path)
    assert [port["name"] for port in conversion.manifest["inputs"]] == ["pair_0", "pair_1", "named_scale"]
    assert_computes(conversion, [a.numpy(), b.numpy(), c.numpy()], [a - b * c])


class Regroup(nn.Module):
    def forward(self, x, y):
        return x.reshape(x.size(0) // 128, y.size(1), -1) * 2


def test_a_divisor_that_small_sizes_make_zero(tmp_path):
    x, y = torch.rand(256), torch.rand(3, 16)
    torch.jit.trace(Regroup(), (x, y)).save(path := tmp_path / "model.pt")
    conversion = pnnx_py.convert(path, input_shapes={"x": ["n"], "y": [3, "m"]})
    assert_computes(conversion, [x.numpy(), y.numpy()], [Regroup()(x, y)])


class Echo(nn.Module):
    def forward(self, x):
        y = x + 1
        return {"same": x, "add": y * 2, "y": y, "again": y}


def test_outputs_that_repeat_a_tensor_or_a_name():
    x = torch.rand(16, 3)
    for model in (Echo(), torch.export.export(Echo(), (x,)), torch.jit.trace(Echo(), x, strict=False)):
        assert_computes(pnnx_py.convert(model, example_inputs=x), [x.numpy()], list(Echo()(x).values()))


def test_a_pt2_file_with_a_derived_size(tmp_path):
    model, multiple = Pyramid().eval(), 32 * torch.export.Dim("n", max=40)
    program = torch.export.export(model, (torch.rand(1, 3, 64, 28),), dynamic_shapes=[{2: multiple}])
    torch.export.save(program, tmp_path / "model.pt2", extra_files={"names": "cat,狗"})
    assert "assumes" in command("convert", tmp_path / "model.pt2").text
    manifest = json.loads((tmp_path / "model.ncnn.json").read_text())
    assert "image_2 % 32 == 0" in manifest["assumes"] and manifest["metadata"] == {"names": "cat,狗"}
    assert_files_compute(tmp_path, model, (96, 28))


def test_the_texts_in_a_trace_are_metadata(tmp_path):
    files = {"config.txt": '{"names": ["cat"]}', "binary": b"\xff\xfe"}
    torch.jit.trace(nn.ReLU(), torch.rand(16)).save(path := str(tmp_path / "model.pt"), _extra_files=files)
    assert pnnx_py.convert(path).manifest["metadata"] == {"config.txt": files["config.txt"]}


def test_a_channels_last_example_leaves_the_batch_open():
    model, x = Pyramid().eval(), torch.rand(1, 3, 20, 28).to(memory_format=torch.channels_last)
    conversion = pnnx_py.convert(model, example_inputs=x, input_shapes={"image": ["n", 3, 20, 28]})
    x = torch.randn(3, 3, 20, 28)
    assert not conversion.manifest["assumes"]
    assert_computes(conversion, [x.numpy()], [y.detach() for y in model(x).values()])


class Counter(nn.Module):
    def __init__(self):
        super().__init__()
        self.register_buffer("calls", torch.zeros(1))

    def forward(self, x):
        return x * self.calls.add_(1)


def test_a_model_that_keeps_a_state_is_refused():
    x = torch.rand(16)
    for model in (Counter(), torch.export.export(Counter(), (x,)), torch.jit.script(Counter())):
        with pytest.raises(pnnx_py.ModelError, match="keeps a state"):
            pnnx_py.convert(model, example_inputs=x)


class Crop(nn.Module):
    def forward(self, x):
        return x[:, 8:-2] * 2


def test_a_second_shape_at_which_the_result_is_empty(tmp_path):
    torch.jit.trace(Crop(), torch.rand(16, 20)).save(path := tmp_path / "model.pt")
    outcome = command(path, "inputshape=[16,20]", "inputshape2=[16,9]")
    assert outcome.status == 1 and "not be right at inputshape2" in outcome.text
    assert list(tmp_path.iterdir()) == [path]
