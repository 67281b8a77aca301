"""Any `.pnnx.param` or `.pnnx.bin` gives a result, or an error that names a line."""

import random
import re

import pytest
from support.pnnx_samples import CLASSIFIER, CLASSIFIER_WEIGHTS, SAVED, SAVED_WEIGHTS, written

import pnnx_py

TOKENS = re.compile(r"[\w.:]+|\s+|.")
ODD = [
    *"()[]{},=@#$%?-\n\0\udcff²",
    *["", "0", "-1", "1.5", "1e999", "nan", "None", "True", "9" * 19, "9" * 5000, "2147483647", "(" * 300, "((1,2),3)"],
    *["bf16", "c64", "bool", "pnnx.Input", "pnnx.Output", "prim::ListUnpack", "onnx.Conv", "nn.LSTM", "torch.cat"],
]


def mutated(text, generator):
    tokens = TOKENS.findall(text)
    for _ in range(generator.randint(1, 2)):
        place = generator.randrange(len(tokens))
        tokens[place : place + generator.choice([0, 1, 1, 1, 5])] = [generator.choice(generator.choice([ODD, tokens]))]
    return "".join(tokens)


def converts(path, pipeline):
    try:
        pnnx_py.convert(path, pipeline=pipeline)
    except pnnx_py.OptionError as error:
        assert "has no shape" in str(error)
    except pnnx_py.PnnxError as error:
        assert re.search(r"line \d+", str(error)), error
    else:
        return True
    return False


@pytest.mark.parametrize(
    ("text", "weights"), [(CLASSIFIER, CLASSIFIER_WEIGHTS), (SAVED, SAVED_WEIGHTS)], ids=["pnnx", "saved"]
)
def test_mutated_text(tmp_path, text, weights):
    generator, pipeline = random.Random(0), pnnx_py.Pipeline()
    results = {converts(written(tmp_path, mutated(text, generator), weights), pipeline) for _ in range(200)}
    assert results == {False, True}


def test_a_mutated_archive_is_refused_or_gives_the_same_weights(tmp_path):
    archive = (path := written(tmp_path, SAVED, SAVED_WEIGHTS)).with_suffix(".bin")
    generator, good, refused = random.Random(0), archive.read_bytes(), 0
    for place in [*range(70), *range(len(good) - 90, len(good))]:  # the headers, and both ends of the data
        archive.write_bytes(good[:place] + generator.randbytes(generator.randint(0, 2)) + good[place + 1 :])
        try:
            pnnx_py.to_text(pnnx_py.load(path), weights := {})
        except pnnx_py.ModelError as error:
            refused += 1
            assert "line 6" in str(error)
        else:
            assert [array.tobytes() for array in weights.values()] == [SAVED_WEIGHTS["op_5.weight"].tobytes()]
    assert refused
