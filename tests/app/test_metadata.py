"""The model's metadata reaches the manifest."""

import json

import onnx
import pytest
from support.command import pnnx
from support.models import model_of, saved

import pnnx_py

METADATA = {"names": "{0: 'cat', 1: \"dog\"}", "character": "a\n \n字\u2028\\", "": ""}


def labelled():
    model = model_of("(float[16] x) => (y) { t = Abs(x)\n y = Neg(t) }")
    onnx.helper.set_model_props(model, METADATA)
    return model


@pytest.mark.parametrize("flags", [[], ["--end-at", "t"]])
def test_metadata_is_kept_as_it_is(tmp_path, flags):
    pnnx("convert", saved(labelled(), tmp_path), *flags)
    assert json.loads((tmp_path / "model.ncnn.json").read_bytes())["metadata"] == METADATA


def test_metadata_in_a_legacy_code_page_is_escaped(tmp_path):
    path = tmp_path / "model.onnx"
    path.write_bytes(labelled().SerializeToString().replace(b"cat", b"c\xe4t"))
    assert "c\\xe4t" in pnnx_py.convert(path).manifest["metadata"]["names"]
