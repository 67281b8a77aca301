"""The generated script on a phone with its default options, and on releases with another cache or none."""

import json
import os
import shlex
import subprocess
import sys
from pathlib import Path

import numpy as np
import pytest
from support.decoders import FORMS, WORDS, logits_of, other_inputs
from support.runtimes import OLDER, runtime_named

import pnnx_py
from pnnx_py._verify.compare import relative_error

TEXT, ENDS = np.random.default_rng(0).integers(0, WORDS, 40).tolist(), [1, 17, 18, 19, 39, 40]
STEPS = """
import json, runpy, sys
script, (text, ends, others) = runpy.run_path(sys.argv[1]), json.load(sys.stdin)
decoder = script["Decoder"](script["load"](), **others)
print(json.dumps([decoder.feed(text[start:end])[0].tolist() for start, end in zip([0] + ends, ends)]))
"""


def error_on(python, model, conversion, folder):
    given = json.dumps([TEXT, ENDS, {name: x.tolist() for name, x in other_inputs(model).items()}])
    command = [*python, "-c", STEPS, conversion.save(folder)[-1]]
    logits = json.loads(subprocess.run(command, input=given, stdout=subprocess.PIPE, text=True, check=True).stdout)
    return relative_error(np.float32(logits), logits_of(model, TEXT)[np.subtract(ENDS, 1)])


@pytest.mark.parametrize("form", ["spelled_out", "grouped_softcap_sinks", "contrib_attention", "merged"])
def test_on_arm_with_defaults(arm, form, tmp_path):
    conversion = pnnx_py.convert(model := FORMS[form](), kv_cache=True)
    assert error_on(shlex.split(os.environ["ARM_PYTHON"]), model, conversion, tmp_path) <= arm.tolerance


@pytest.mark.parametrize("release", [release for release in OLDER if release >= "20250503"])
def test_on_an_older_release(release, tmp_path):
    runtime_named(release)
    conversion = pnnx_py.convert(model := FORMS["spelled_out"](), kv_cache=True, ncnn_version=int(release))
    python = ["env", f"PYTHONPATH={Path(os.environ['OLD_NCNN'], release)}", sys.executable]
    assert error_on(python, model, conversion, tmp_path) <= 5e-3
    assert any("copied at each step" in note for note in conversion.graph.notes) == (release < "20260114")
