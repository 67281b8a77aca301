"""Layers that an application registers with ncnn itself."""

from collections.abc import Callable, Mapping, Sequence

from .._errors import OptionError
from .._ir.graph import Graph
from .._ir.schema import SCHEMAS
from .._sizes.dims import Shape
from .layer import PREFIX, RAW, Slot, define_layer

_CUSTOM: set[str] = set()


def define_custom_layer(
    name: str,
    shape: Callable[..., Shape | list[Shape]],
    parameters: Mapping[str, tuple[int, int | float]] | None = None,
    weights: Sequence[str] = (),
) -> None:
    """Lets rules make `ncnn.NAME`. `shape` takes the inputs' Mat shapes, and parameters and weights by name.

    Each parameter has an id and a default, whose type is the one written. Weights are stored as raw fp32, in order.
    """
    if not (name.isascii() and name.isidentifier()) or (PREFIX + name in SCHEMAS and name not in _CUSTOM):
        raise OptionError(f"a custom layer needs a name of its own, of letters and digits, not {name!r}")
    slots = {key: Slot(id_, type(default), default) for key, (id_, default) in (parameters or {}).items()}
    define_layer(name, shape, **slots, **dict.fromkeys(weights, RAW))
    _CUSTOM.add(name)


def custom_layers(graph: Graph) -> list[str]:
    return sorted(_CUSTOM.intersection(layer.type.removeprefix(PREFIX) for layer in graph))
