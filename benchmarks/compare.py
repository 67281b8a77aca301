"""Compares pnnx-py with pnnx and onnxruntime on a folder of ONNX files. Prints a Markdown table: below 1 is ahead.

python benchmarks/compare.py FOLDER --pnnx PROGRAM [--pnnx PROGRAM] [--chart FILE.svg]

PROGRAM is the file pnnx/pnnx of a wheel, not its launcher, which would add the time to import torch. Of several, the
best on each measure is taken. Open axes are fixed: a batch at 1, and others at 64. A result counts only if it agrees
with onnxruntime.
"""

import argparse
import json
import statistics
import subprocess
import sys
import tempfile
from collections.abc import Callable
from pathlib import Path

import memory
import numpy as np
import onnx
import onnxruntime
from latency import as_mats
from measure import run_measured

RATIOS = {
    "latency": "Latency",
    "onnxruntime": "Latency to onnxruntime",
    "running": "ncnn's memory",
    "seconds": "Conversion time",
    "megabytes": "Conversion memory",
}
OPEN_SIZE, CONVERSIONS = 64, 3
Figures = dict[str, float]


def sample_inputs(model: Path, seed: int = 0) -> dict[str, np.ndarray]:
    graph, random, feeds = onnx.load(model, load_external_data=False).graph, np.random.default_rng(seed), {}
    weights = {tensor.name for tensor in graph.initializer}
    for value in (value for value in graph.input if value.name not in weights):
        tensor = value.type.tensor_type
        shape = [d.dim_value if d.dim_value > 0 else OPEN_SIZE if n else 1 for n, d in enumerate(tensor.shape.dim)]
        dtype = onnx.helper.tensor_dtype_to_np_dtype(tensor.elem_type)
        feeds[value.name] = (random.standard_normal(shape) if dtype.kind == "f" else np.ones(shape)).astype(dtype)
    return feeds


def commands(feeds: dict[str, np.ndarray], peers: list[Path]) -> dict[str, list[str]]:
    """All get the same shapes and write fp32. pnnx is spared the files that ncnn does not need."""
    shapes = {name: ",".join(map(str, array.shape)) for name, array in feeds.items()}
    typed = [f"[{shapes[name]}]{array.dtype.kind}{8 * array.itemsize}" for name, array in feeds.items()]
    unneeded = [f"{key}=/dev/null" for key in ("pnnxparam", "pnnxbin", "pnnxpy", "pnnxonnx")]
    ours = ["pnnx-py", "convert", "model.onnx", *(f"--input-shape={name}={s}" for name, s in shapes.items())]
    words = ["model.onnx", "fp16=0", f"inputshape={','.join(typed)}", *unneeded]
    return {"pnnx-py": ours} | {f"pnnx{n}": [str(peer.resolve()), *words] for n, peer in enumerate(peers)}


def run_on_ncnn(task: str, sample: Path, *folders: Path) -> subprocess.CompletedProcess[str]:
    """A bad model can crash ncnn, so it gets a process."""
    command = [sys.executable, Path(__file__).with_name("latency.py"), task, sample, *folders]
    return subprocess.run(command, capture_output=True, text=True)


def measure(model: Path, peers: list[Path], scratch: Path) -> dict[str, Figures]:
    """The figures of each converter that gets the model right."""
    feeds, sample, figures = sample_inputs(model), scratch / "sample.npz", {}
    outputs = onnxruntime.InferenceSession(model).run(None, feeds)
    np.savez(
        sample, **{f"in{n}": x for n, x in enumerate(feeds.values())}, **{f"out{n}": y for n, y in enumerate(outputs)}
    )
    for name, command in commands(feeds, peers).items():
        (folder := scratch / name).mkdir()
        (folder / "model.onnx").symlink_to(model.resolve())
        for data in model.parent.glob(f"{model.name}?*"):
            (folder / data.name).symlink_to(data.resolve())
        costs = [run_measured(command, folder) for _ in range(CONVERSIONS)]
        if all(costs) and run_on_ncnn("check", sample, folder).returncode == 0:
            blobs = {f"in{n}": array for n, array in enumerate(as_mats(list(feeds.values())))}
            running = memory.measure(folder / "model.ncnn.param", blobs).peak
            figures[name] = min(costs)._asdict() | {"running": running}
    if "pnnx-py" in figures:
        *latencies, reference = json.loads(run_on_ncnn("time", sample, *map(scratch.joinpath, figures), model).stdout)
        for name, latency in zip(figures, latencies):
            figures[name]["latency"] = latency
        figures["pnnx-py"]["onnxruntime"] = latencies[0] / reference
    return figures


def ratios_of(ours: Figures, peers: list[Figures]) -> Figures:
    to_pnnx = {key: ours[key] / min(peer[key] for peer in peers) for key in peers[0]} if peers else {}
    return to_pnnx | {"onnxruntime": ours["onnxruntime"]}


def row(name: str, ours: Figures, ratios: Figures) -> str:
    relative = {key: f"{ratios[key]:.2f}" if key in ratios else "–" for key in RATIOS}
    cells = (
        f"{1000 * ours['latency']:.1f} ms | {relative['latency']} | {relative['onnxruntime']}",
        f"{ours['running']:.0f} MB | {relative['running']}",
        f"{ours['seconds']:.2f} s | {relative['seconds']}",
        f"{ours['megabytes']:.0f} MB | {relative['megabytes']}",
    )
    return f"| {name} | {' | '.join(cells)} |"


def summary(title: str, average: Callable[[list[float]], float], ratios: list[Figures]) -> str:
    columns = ([model[key] for model in ratios if key in model] for key in RATIOS)
    cells = [f"**{average(column):.2f}**" if column else "–" for column in columns]
    return "| **{}** | | {} | {} | | {} | | {} | | {} |".format(title, *cells)


def draw_chart(ratios: dict[str, Figures], path: Path) -> None:
    import matplotlib.pyplot as plt

    plt.rcParams["svg.fonttype"] = "none"
    names = sorted(ratios, key=lambda name: -ratios[name]["onnxruntime"])
    figure, plots = plt.subplots(1, len(RATIOS), sharey=True, figsize=(12, 1 + 0.25 * len(names)), layout="constrained")
    for plot, (key, title) in zip(plots, RATIOS.items()):
        plot.barh(names, [ratios[name].get(key, 0) for name in names])
        plot.axvline(1, color="black", linewidth=1)
        plot.set(title=title, xlabel="pnnx-py / onnxruntime" if key == "onnxruntime" else "pnnx-py / pnnx")
    figure.savefig(path, metadata={"Date": None, "Creator": None} if path.suffix == ".svg" else None)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("folder", type=Path)
    parser.add_argument("--pnnx", type=Path, action="append", default=[])
    parser.add_argument("--chart", type=Path)
    options, ratios = parser.parse_args(), {}
    running = "Latency | /pnnx | /onnxruntime | ncnn's memory | /pnnx"
    print(f"| Model | {running} | Conversion time | /pnnx | Conversion memory | /pnnx |")
    print("|---|" + "--:|" * 9)
    for model in sorted(options.folder.glob("*.onnx")):
        with tempfile.TemporaryDirectory() as scratch:
            figures = measure(model, options.pnnx, Path(scratch))
        if ours := figures.pop("pnnx-py", None):
            ratios[model.stem] = ratios_of(ours, list(figures.values()))
        print(row(model.stem, ours, ratios[model.stem]) if ours else f"| {model.stem} | pnnx-py fails |", flush=True)
    for title, average in {"Geometric mean": statistics.geometric_mean, "Median": statistics.median}.items():
        print(summary(title, average, list(ratios.values())))
    if options.chart:
        draw_chart(ratios, options.chart)


if __name__ == "__main__":
    main()
