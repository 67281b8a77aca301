"""The chat example, on the real weights of SmolLM2-135M-Instruct."""

import json
import shutil
import subprocess
import sys
from pathlib import Path

import ml_dtypes
import numpy as np
import pytest
from support.decoders import llama
from support.models import saved

REPOSITORY = "HuggingFaceTB/SmolLM2-135M-Instruct"
pytestmark = pytest.mark.downloads


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    """optimum cannot share this environment, so the graph is built here."""
    from huggingface_hub import hf_hub_download
    from safetensors import deserialize

    config, tokenizer, weights = (
        Path(hf_hub_download(REPOSITORY, name)) for name in ("config.json", "tokenizer.json", "model.safetensors")
    )
    arrays = {
        name: np.frombuffer(tensor["data"], ml_dtypes.bfloat16).reshape(tensor["shape"]).astype(np.float32)
        for name, tensor in deserialize(weights.read_bytes())
    }
    folder = saved(llama(json.loads(config.read_text()), arrays), tmp_path_factory.mktemp("smol")).parent
    shutil.copy(tokenizer, folder)
    return folder


@pytest.mark.parametrize("flags", [[], ["--int8"]], ids=["float", "int8"])
def test_it_answers_and_remembers(folder, flags):
    command = [sys.executable, Path(__file__).parents[2] / "examples" / "chat.py", folder, "--most-tokens=16", *flags]
    questions = "What is the capital of France?\n\nAnd of Italy?\n"
    printed = subprocess.run(command, input=questions, stdout=subprocess.PIPE, text=True, check=True).stdout
    first, second = printed.strip().split("\n\n")
    assert first.startswith("The capital of France is Paris.")
    assert second.startswith("The capital of Italy is Rome.")
