"""Compares pnnx-py with pnnx on a folder of ONNX files, and prints a Markdown table of ratios: below 1 is ahead.

python benchmarks/compare.py FOLDER [--chart FILE.svg]

Open axes are fixed: a batch at 1, and others at 64. A result counts only if it agrees with onnxruntime.
"""

import argparse
import importlib.metadata
import json
import math
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import onnx
import onnxruntime
from measure import run_measured

MEASURES = ("latency", "seconds", "megabytes")
OPEN_SIZE, CONVERSIONS = 64, 3
Figures = dict[str, float]


def sample_inputs(model: Path) -> dict[str, np.ndarray]:
    graph, random, feeds = onnx.load(model, load_external_data=False).graph, np.random.default_rng(0), {}
    weights = {tensor.name for tensor in graph.initializer}
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        shape = [d.dim_value if d.dim_value > 0 else OPEN_SIZE if n else 1 for n, d in enumerate(tensor.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[value.name] = (random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)).astype(dtype)
    return feeds


def commands(feeds: dict[str, np.ndarray]) -> dict[str, list[str]]:
    """Both get the same shapes and write fp32. pnnx is spared the files that ncnn does not need."""
    shapes = {name: ",".join(map(str, array.shape)) for name, array in feeds.items()}
    typed = [f"[{shapes[name]}]{array.dtype.kind}{8 * array.itemsize}" for name, array in feeds.items()]
    unneeded = [f"{key}=/dev/null" for key in ("pnnxparam", "pnnxbin", "pnnxpy", "pnnxonnx")]
    # The program itself, as its Python launcher would add the time to import torch.
    binary = importlib.metadata.distribution("pnnx").locate_file("pnnx/pnnx")
    return {
        "pnnx-py": ["pnnx-py", "convert", "model.onnx", *(f"--input-shape={name}={s}" for name, s in shapes.items())],
        "pnnx": [str(binary), "model.onnx", "fp16=0", f"inputshape={','.join(typed)}", *unneeded],
    }


def run_on_ncnn(task: str, sample: Path, *folders: Path) -> subprocess.CompletedProcess[str]:
    """A bad model can crash ncnn, so it gets a process."""
    command = [sys.executable, Path(__file__).with_name("latency.py"), task, sample, *folders]
    return subprocess.run(command, capture_output=True, text=True)


def measure(model: Path, scratch: Path) -> dict[str, Figures]:
    """The figures of each converter that gets the model right."""
    feeds, sample, figures = sample_inputs(model), scratch / "sample.npz", {}
    outputs = onnxruntime.InferenceSession(model).run(None, feeds)
    np.savez(
        sample, **{f"in{n}": x for n, x in enumerate(feeds.values())}, **{f"out{n}": y for n, y in enumerate(outputs)}
    )
    for name, command in commands(feeds).items():
        (folder := scratch / name).mkdir()
        (folder / "model.onnx").symlink_to(model.resolve())
        for data in model.parent.glob(f"{model.name}?*"):
            (folder / data.name).symlink_to(data.resolve())
        costs = [run_measured(command, folder) for _ in range(CONVERSIONS)]
        if all(costs) and run_on_ncnn("check", sample, folder).returncode == 0:
            figures[name] = min(costs)._asdict()
    if figures:
        timed = run_on_ncnn("time", sample, *(scratch / name for name in figures))
        for name, latency in zip(figures, json.loads(timed.stdout)):
            figures[name]["latency"] = latency
    return figures


def row(name: str, figures: dict[str, Figures], ratios: Figures | None) -> str:
    ours = figures.get("pnnx-py")
    if not ours:
        return f"| {name} | pnnx-py fails | | | | | |"
    own = f"{1000 * ours['latency']:.1f} ms", f"{ours['seconds']:.2f} s", f"{ours['megabytes']:.0f} MB"
    relative = [f"{ratios[key]:.2f}" for key in MEASURES] if ratios else ["pnnx fails", "", ""]
    return f"| {name} | {' | '.join(cell for pair in zip(own, relative) for cell in pair)} |"


def draw_chart(ratios: dict[str, Figures], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    names = sorted(ratios, key=lambda name: -ratios[name]["latency"])
    figure, plots = plt.subplots(1, 3, sharey=True, figsize=(9, 1 + 0.25 * len(names)), layout="constrained")
    for plot, key, title in zip(plots, MEASURES, ("Latency on ncnn", "Conversion time", "Peak memory")):
        plot.barh(names, [ratios[name][key] for name in names])
        plot.axvline(1, color="black", linewidth=1)
        plot.set(title=title, xlabel="pnnx-py / pnnx")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--chart", type=Path)
    options, ratios = parser.parse_args(), {}
    print("| Model | Latency | ratio | Conversion | ratio | Peak memory | ratio |\n|---|" + "--:|" * 6)
    for model in sorted(options.folder.glob("*.onnx")):
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(model, Path(scratch))
        if len(figures) == 2:
            ratios[model.stem] = {key: figures["pnnx-py"][key] / figures["pnnx"][key] for key in MEASURES}
        print(row(model.stem, figures, ratios.get(model.stem)), flush=True)
    means = [statistics.geometric_mean([r[key] for r in ratios.values()] or [math.nan]) for key in MEASURES]
    print(f"| **Geometric mean of {len(ratios)}** | {' | '.join(f'| **{mean:.2f}**' for mean in means)} |")
    if options.chart:
        draw_chart(ratios, options.chart)


if __name__ == "__main__":
    main()
