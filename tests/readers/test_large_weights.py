"""Weights that are mapped from the model's file, or spilled to a temporary one, convert like any others."""

import numpy as np
import onnx
import pytest
from support.checks import check
from support.models import model_of, rand

import pnnx_py
from pnnx_py._ir import storage


def large_model():
    text = """(float[1,256,3,3] x) => (y) {
        c = Conv(x, w)  s = Mul(c, scale)  f = Flatten(s)  p = MatMul(f, m)  y = Mul(p, last) }"""
    return model_of(text, w=rand(256, 256, 3, 3), scale=rand(256, 1, 1), m=rand(256, 1024), last=rand(1024))


def written(model, folder):
    param, weights, *_ = pnnx_py.convert(model).save(folder)
    return param.read_text(), weights.read_bytes()


@pytest.mark.parametrize("external", [False, True])
def test_a_mapped_file_gives_the_same_bytes(tmp_path, external):
    check(large_model())
    onnx.save(large_model(), tmp_path / "m.onnx", save_as_external_data=external, location="weights")
    assert max(path.stat().st_size for path in tmp_path.iterdir()) >= storage.MAPPED_FROM
    assert written(tmp_path / "m.onnx", tmp_path / "a") == written(large_model(), tmp_path / "b")


def test_spilled_weights_give_the_same_bytes(tmp_path, monkeypatch):
    in_memory = written(large_model(), tmp_path)
    monkeypatch.setattr(storage, "_HELD_BUDGET", 0)
    monkeypatch.setattr(storage, "_SPILL_FILE", 3 << 20)
    assert written(large_model(), tmp_path) == in_memory
    turned = rand(64, 32, 64).transpose(1, 2, 0)
    spilled = storage.store.keep(turned)
    assert np.array_equal(spilled, turned) and not np.shares_memory(spilled, turned)
    codes = turned.repeat(2, 0).astype(onnx.helper.tensor_dtype_to_np_dtype(onnx.TensorProto.INT4))
    assert np.array_equal(storage.store.keep(codes), codes)


@pytest.mark.parametrize("kept", [0.7, 0.999])
def test_a_large_truncated_file_is_refused(tmp_path, kept):
    data = large_model().SerializeToString()
    (tmp_path / "m.onnx").write_bytes(data[: int(len(data) * kept)])
    with pytest.raises(pnnx_py.ModelError, match="truncated"):
        pnnx_py.convert(tmp_path / "m.onnx")


def test_a_large_weight_of_the_wrong_length_is_refused(tmp_path):
    model = large_model()
    model.graph.initializer[0].raw_data += bytes(4)
    onnx.save(model, tmp_path / "m.onnx")
    with pytest.raises(pnnx_py.ModelError, match="'w' is damaged"):
        pnnx_py.convert(tmp_path / "m.onnx")


@pytest.mark.parametrize("view", [np.s_[:], np.s_[::-1], np.s_[:, ::3], np.s_[0, 0]], ids=str)
@pytest.mark.parametrize("turned", [False, True])
def test_chunks_hold_all_of_a_view_in_order(view, turned):
    array = (rand(700, 300).T if turned else rand(700, 300))[view]
    assert np.array_equal(np.concatenate(list(storage.chunks(array))), np.atleast_1d(array))
    assert storage.extremes(np.asarray(array)) == (array.min(), array.max())
