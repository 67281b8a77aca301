"""What is said of PyTorch's files without torch, and that ONNX does without it."""

import functools
import json
import pickle
import struct
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest
from support.command import pnnx

import pnnx_py

CLASSIFIER = Path(__file__).parents[2] / "examples" / "classifier.onnx"


class Marker:
    """Unpickling it makes a file."""

    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return Path.touch, (self.path,)


def archive(path, entries):
    with zipfile.ZipFile(path, "w") as file:
        for name, data in entries.items():
            file.writestr(f"model/{name}", data)
    return path


def run_command(*words, before="", after=""):
    code = f"import sys\n{before}\nfrom pnnx_py._cli import main\ntry:\n    main()\nfinally:\n    {after or 'pass'}"
    return subprocess.run([sys.executable, "-c", code, *map(str, words)], capture_output=True, text=True)


@pytest.mark.parametrize("zipped", [True, False])
def test_a_checkpoint_is_told_without_unpickling_it(tmp_path, zipped):
    data, path = pickle.dumps(Marker(tmp_path / "unpickled"), 2), tmp_path / "best.pt"
    archive(path, {"data.pkl": data}) if zipped else path.write_bytes(data)
    message = pnnx("convert", path, status=1).stderr
    assert "is a checkpoint" in message and "load_state_dict" in message and "torch.export.save" in message
    assert list(tmp_path.iterdir()) == [path]


def test_safetensors(tmp_path):
    header = json.dumps({"w": {"dtype": "F32", "shape": [1], "data_offsets": [0, 4]}}).encode()
    (path := tmp_path / "model.safetensors").write_bytes(struct.pack("<Q", len(header)) + header + bytes(4))
    message = pnnx(path, "inputshape=[1,3]", status=1).stderr
    assert "is a safetensors file" in message and "torch.export.save" in message


def test_a_truncated_archive(tmp_path):
    path = archive(tmp_path / "model.pt", {"constants.pkl": "x" * 100})
    path.write_bytes(path.read_bytes()[:80])
    with pytest.raises(pnnx_py.ModelError, match="truncated"):
        pnnx_py.convert(path)


@pytest.mark.parametrize("entry", ["constants.pkl", "models/model.json"])
def test_torch_is_missing(tmp_path, entry):
    done = run_command("convert", archive(tmp_path / "model.pt", {entry: ""}), before="sys.modules['torch'] = None")
    assert done.returncode == 1 and "needs the extra `torch`: pip install torch" in done.stderr


@pytest.mark.parametrize(("thing", "said"), [(None, "NoneType"), (b"\x08", "bytes"), ({"w": 1}, "state dict")])
def test_an_object_that_is_no_model(thing, said):
    with_example = functools.partial(pnnx_py.convert, example_inputs=[1])
    for call in (pnnx_py.convert, with_example, pnnx_py.load, lambda model: pnnx_py.verify(model, "model.ncnn.param")):
        with pytest.raises(pnnx_py.ModelError, match=said):
            call(thing)


def test_onnx_takes_no_examples():
    with pytest.raises(pnnx_py.OptionError, match="example_inputs"):
        pnnx_py.convert(CLASSIFIER, example_inputs=[1])


def test_onnx_is_converted_and_verified_without_importing_torch(tmp_path):
    after = "print('imported:', sorted({'torch', 'onnxscript'} & sys.modules.keys()))"
    done = run_command("convert", CLASSIFIER, "--output-dir", tmp_path, "--verify", after=after)
    assert done.returncode == 0 and "imported: []" in done.stdout
