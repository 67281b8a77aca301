"""The usage script that is written beside a converted model."""

import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from string import Template
from typing import Any

from .._ir.graph import Graph, Operand
from .._sizes.dims import substitute
from .._sizes.reals import FUNCTIONS
from .decoding import first_state, users_ports
from .manifest import checks_text, counts_of, mat_dtype

_FIRST_STEP = """
        for blob, shape in ZEROS.items():  # with no past; a Decoder keeps that
            feed(extractor, blob, np.zeros(shape), np.float32)"""

_DRAWS = {"f": "torch.rand({})", "b": "torch.randint(2, {})"} | dict.fromkeys("iu", "torch.randint(10, {})")


def template(name: str) -> Template:
    return Template((Path(__file__).with_name("templates") / name).read_text("utf-8"))


def usage_script(graph: Graph, manifest: dict[str, Any], param: str, bin: str, *more: str) -> str:
    """Names from the model appear only as Python literals. `more` are further functions."""
    blobs = [port.outputs[0] for port in users_ports(graph.inputs)]
    is_decoder = "decoder" in manifest
    extras = [_decoder(graph, manifest)] if is_decoder else []  # the functions that only some models have
    return template("script.py.in").substitute(
        imports="import functools\nimport math\nimport weakref" if is_decoder else "import math",
        start=_FIRST_STEP * is_decoder,
        param=repr(param),
        bin=repr(bin),
        inputs=_listed(_port(entry, accepted_dtype(blob)) for entry, blob in zip(manifest["inputs"], blobs)),
        outputs=_listed(_port(entry, entry["dtype"]) for entry in manifest["outputs"]),
        assumes=_listed(map(repr, manifest["assumes"])),
        checks=_listed(map(repr, checks_text(manifest))),
        functions=_listed((f"{name!r}: {_function(name)}" for name in functions_used(manifest)), "{}"),
        extras="".join(f"\n\n{extra.strip()}\n" for extra in (*extras, *more)),
        samples=", ".join(_sample(blob, manifest["sample_sizes"][0]) for blob in blobs),
    )


def pnnx_function(
    graph: Graph, manifest: dict[str, Any], shapes: Sequence[Sequence[int]], complex_: Sequence[str]
) -> str:
    """What callers of pnnx's script expect of it. Without `shapes`, open sizes take their sample values.

    `complex_` names the tensors whose last axis holds a real and an imaginary part.
    """
    sizes, draws = manifest["sample_sizes"][0], []
    for n, (entry, port) in enumerate(zip(manifest["inputs"], users_ports(graph.inputs))):
        shape = list(shapes[n]) if shapes else [sizes.get(dim, dim) for dim in entry["shape"]]
        draws.append(_DRAWS[port.outputs[0].dtype.kind].format(shape))
    places = [n for n, entry in enumerate(manifest["outputs"]) if entry["name"] in complex_]
    joins = "".join(f"\n    outputs[{n}] = torch.view_as_complex(outputs[{n}].contiguous())" for n in places)
    return template("pnnx.py.in").substitute(draws=", ".join(draws), joins=joins)


def _decoder(graph: Graph, manifest: dict[str, Any]) -> str:
    decoder = manifest["decoder"]
    return template("decoder.py.in").substitute(
        {key: repr(value) for key, value in decoder.items()},
        tokens=[entry["blob"] for entry in manifest["inputs"]].index(decoder["tokens"]),
        logits=[entry["blob"] for entry in manifest["outputs"]].index(decoder["logits"]),
        state=_listed(repr((pair["input"], pair["output"])) for pair in manifest["state"]),
        zeros=_listed((f"{blob!r}: {shape}" for blob, shape in first_state(manifest).items()), "{}"),
        once=_listed(map(repr, decoder["once"])),
    )


def accepted_dtype(blob: Operand) -> str:
    """The type of the values that both the model's input and its Mat hold."""
    if blob.dtype.kind != "b" and mat_dtype(blob) == "float32":
        return "float32"
    return blob.dtype.name if blob.dtype.itemsize < 4 else "int32"


def functions_used(manifest: dict[str, Any]) -> list[str]:
    """Those that the formulas for sizes call."""
    formulas = [*manifest["assumes"], *(str(dim) for entry in manifest["outputs"] for dim in entry["shape"])]
    return sorted({name for formula in formulas for name in re.findall(r"(\w+)\(", formula)})


def _function(name: str) -> str:
    if name in ("min", "max"):
        return name
    if name in ("floor", "ceil"):
        return f"math.{name}"
    return f"lambda *operands: np.{FUNCTIONS[name][0].__name__}(*np.float32(operands))"


def _port(entry: dict[str, Any], dtype: str) -> str:
    fields = [entry["name"], entry["blob"], dtype, entry["shape"], entry["mat_axes"]]
    if counts := counts_of(entry):
        fields.append({count["axis"]: count["blob"] for count in counts})
    return f"Port({', '.join(map(repr, fields))})"


def _sample(blob: Operand, sizes: dict[str, int]) -> str:
    shape = substitute(blob.shape, sizes)
    return f"random.random({shape})" if blob.dtype.kind == "f" else f"np.ones({shape})"


def _listed(items: Iterable[str], brackets: str = "[]") -> str:
    lines = "".join(f"    {item},\n" for item in items)
    return f"{brackets[0]}\n{lines}{brackets[1]}" if lines else brackets
