"""The sentence-ranking example, on the real all-MiniLM-L6-v2."""

import subprocess
import sys
from pathlib import Path

import pytest


@pytest.mark.downloads
def test_ncnn_ranks_sentences_of_different_lengths_as_onnxruntime_does():
    script = Path(__file__).parents[2] / "examples" / "rank_sentences.py"
    lines = subprocess.run([sys.executable, script], stdout=subprocess.PIPE, text=True, check=True).stdout.splitlines()
    assert lines[0] == "converted once, assuming sequence_length <= 512"
    scores, reference, lengths, sentences = zip(*(line.split(maxsplit=3) for line in lines[3:]))
    assert list(map(float, scores)) == pytest.approx(list(map(float, reference)), abs=1.5e-4)
    assert len(set(lengths)) == 4
    assert sentences[0].startswith("ncnn is") and sentences[-1] == "Tomatoes need sun."
