"""The example that transcribes, on the real weights of whisper-tiny."""

import runpy
import shutil
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from scipy.io import wavfile

EXAMPLE = Path(__file__).parents[2] / "examples" / "transcribe.py"


@pytest.mark.parametrize(
    "rate, stored",
    [
        (16000, np.float32),
        (44100, lambda x: np.int16(32767 * np.stack([x, x], 1))),
        (8000, lambda x: np.uint8(128.5 + 128 * x)),
    ],
    ids=["float", "stereo", "unsigned"],
)
def test_each_kind_of_wav_gives_the_same_samples(rate, stored, tmp_path):
    def tone(rate):
        return np.sin(2 * np.pi * 440 * np.arange(rate) / rate) / 2

    wavfile.write(tmp_path / "tone.wav", rate, stored(tone(rate)))
    samples = runpy.run_path(str(EXAMPLE))["read_wav"](tmp_path / "tone.wav")
    np.testing.assert_allclose(samples[50:-50], tone(16000)[50:-50], atol=1 / 128)


@pytest.mark.downloads
@pytest.mark.skipif(not shutil.which("espeak-ng"), reason="needs espeak-ng")
def test_it_writes_what_was_said(tmp_path):
    said = "Hello, how are you today?"
    subprocess.run(["espeak-ng", "-v", "en-us", "-s", "140", "-w", tmp_path / "said.wav", said], check=True)
    command = [sys.executable, EXAMPLE, tmp_path / "said.wav"]
    assert subprocess.run(command, stdout=subprocess.PIPE, text=True, check=True).stdout == said + "\n"
