"""Compares `generate` with onnxruntime in fp32, on one thread. Needs GNU time.

python benchmarks/decoder.py FOLDER

The folder holds a language model's model.onnx and tokenizer.json, as docs/decoders.md exports them.
"""

import json
import pydoc_data.topics
import runpy
import statistics
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np
from measure import run_measured

PROMPT, STEPS, ROUNDS, SHORT_PROMPTS = 1000, 32, 3, 256
VARIANTS = {"`--kv-cache`": [], "`--kv-cache --int8`": ["--int8"]}
Generate = Callable[[list[int]], Iterator[int]]


def on_onnxruntime(model: Path) -> Generate:
    import onnxruntime

    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1
    session = onnxruntime.InferenceSession(model, options)
    ports = {port.name: port.shape for port in session.get_inputs()}

    def generate(tokens: list[int]) -> Iterator[int]:
        caches = {name: np.zeros((1, s[1], 0, s[3]), np.float32) for name, s in ports.items() if len(s) == 4}
        end = 0
        while True:
            end += len(tokens)
            given = {"input_ids": tokens, "attention_mask": [1] * end, "position_ids": range(end - len(tokens), end)}
            logits, *presents = session.run(None, caches | {k: np.array([v]) for k, v in given.items() if k in ports})
            caches, tokens = dict(zip(caches, presents)), [int(logits[0, -1].argmax())]
            yield tokens[0]

    return generate


def generator_for(file: Path) -> Generate:
    if file.suffix == ".onnx":
        return on_onnxruntime(file)
    generate = runpy.run_path(str(file))["generate"]
    return lambda tokens: generate(tokens, threads=1)


def seconds_by_token(generators: list[Generate], prompt: list[int]) -> np.ndarray:
    """They take turns, since a shared machine's speed changes by the moment."""
    streams, seconds = [generate(prompt) for generate in generators], np.zeros((STEPS, len(generators)))
    for step, n in np.ndindex(seconds.shape):
        start = time.perf_counter()
        next(streams[n])
        seconds[step, n] = time.perf_counter() - start
    return seconds


def megabytes(file: Path, prompt: list[int]) -> float:
    code = f"import decoder; next(decoder.generator_for(decoder.Path({str(file)!r}))({json.dumps(prompt)}))"
    return run_measured([sys.executable, "-c", code], Path(__file__).parent).megabytes


def report(files: dict[str, Path], prompt: list[int]) -> None:
    peaks = [megabytes(file, prompt) for file in files.values()]
    generators = list(map(generator_for, files.values()))
    texts = [prompt[start : start + 16] for start in range(SHORT_PROMPTS)]
    answers = [[next(generate(text)) for text in texts] for generate in generators]
    seconds = np.array([seconds_by_token(generators, prompt) for _ in range(ROUNDS)])
    columns = np.median(seconds[:, 0], 0), 1000 * np.median(seconds[:, 1:], (0, 1)), peaks
    print("| | Prompt | ratio | Step | ratio | Memory | ratio | Same next token |\n|---|" + "--:|" * 7)
    for n, name in enumerate(files):
        figures = zip(columns, ("{:.2f} s", "{:.1f} ms", "{:,.0f} MB"))
        cells = [f"{form.format(column[n])} | {column[n] / column[0]:.2f}" for column, form in figures]
        print(f"| {name} | {' | '.join(cells)} | {statistics.fmean(np.equal(answers[n], answers[0])):.0%} |")


def main() -> None:
    from tokenizers import Tokenizer

    model = Path(sys.argv[1], "model.onnx").resolve()
    text = " ".join(pydoc_data.topics.topics["types"].split())
    prompt = Tokenizer.from_file(str(model.with_name("tokenizer.json"))).compile().encode(text).ids[:PROMPT]
    with tempfile.TemporaryDirectory() as scratch:
        files = {"onnxruntime": model}
        for n, (name, flags) in enumerate(VARIANTS.items()):
            folder = Path(scratch, str(n))
            subprocess.run(
                ["pnnx-py", "convert", "-q", model, "--kv-cache", *flags, "--output-dir", folder], check=True
            )
            files[name] = folder / "model_ncnn.py"
        report(files, prompt)


if __name__ == "__main__":
    main()
