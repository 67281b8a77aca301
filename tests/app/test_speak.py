"""The example that speaks, on a trained Piper voice."""

import json
import runpy
import subprocess
import sys
import wave
from pathlib import Path

import numpy as np
import pytest

from pnnx_py._verify.runtimes import run_onnx

EXAMPLE = Path(__file__).parents[2] / "examples" / "speak.py"
LINES = ["həlˈəʊ wˈɜːld!", "ðɪs ɪz ɐ lˈɒŋɡə sˈɛntəns."]
TABLE = {"_": [0], "^": [1], "$": [2], " ": [3], "c": [4], "\N{COMBINING CEDILLA}": [5]}


@pytest.fixture(scope="module")
def example():
    return runpy.run_path(str(EXAMPLE))


def test_phonemes_are_decomposed_and_spaced_as_in_training(example):
    assert example["ids_of"](" ç  c\r", TABLE) == [1, 0, 4, 0, 5, 0, 3, 0, 4, 0, 2]


def test_an_unknown_phoneme_is_named(example):
    with pytest.raises(SystemExit, match="no phoneme 'Q'"):
        example["ids_of"]("cQ", TABLE)


@pytest.mark.downloads
def test_the_wav_holds_what_onnxruntime_says(example, tmp_path):
    """Without noise, which onnxruntime would draw differently."""
    (voice := tmp_path / "voice.onnx").symlink_to(original := example["downloaded_voice"]())
    config = json.loads(Path(f"{original}.json").read_bytes())
    config["inference"] = {"noise_scale": 0, "length_scale": 1, "noise_w": 0}
    Path(f"{voice}.json").write_text(json.dumps(config))
    command = [sys.executable, EXAMPLE, tmp_path / "out.wav", "--voice", voice]
    subprocess.run(command, input="\r\n\r\n".join(LINES).encode("utf-8-sig"), check=True)

    with wave.open(str(tmp_path / "out.wav")) as sound:
        assert sound.getparams()[:3] == (1, 2, 22050)
        got = np.frombuffer(sound.readframes(sound.getnframes()), np.int16) / 32767
    want = []
    for ids in (example["ids_of"](line, config["phoneme_id_map"]) for line in LINES):
        feeds = {"input": np.array([ids]), "input_lengths": np.array([len(ids)]), "scales": np.float32([0, 1, 0])}
        want += [run_onnx(voice.read_bytes(), feeds)[0].ravel(), np.zeros(4410)]
    assert got.std() > 0.02
    np.testing.assert_allclose(got, np.concatenate(want), atol=2e-3)
