"""The values that a parameter in a `.pnnx.param` may have. PyTorch gives a name the same kind of value everywhere."""

import math
import re
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from ..._errors import Declined
from ..._ir.graph import Operand
from ..._ir.schema import Params, plain
from ..._sizes.dims import Sym

# The parameters that are not listed in these take one whole number.
_BOUNDS = "value|min|max|min_val|max_val|threshold|p|norm_type"  # which may be infinite
_REALS = (
    f"{_BOUNDS}|eps|alpha|beta|k|lambd|lower|upper|negative_slope|scale|scale_factor|dropout_p|start|end|step"
    "|correction|iou"
)
_LISTS = (
    "stride|(output_)?padding|dilation|(kernel_|output_)?size|sizes|(normalized_)?shape|scale_factor|pads?|dims?"
    "|starts|ends|steps|selects|shifts|indices|split_size_or_sections|source|destination"
)
_WORDS = {
    "mode": "constant|reflect|replicate|circular|nearest|nearest-exact|linear|bilinear|trilinear|bicubic|area",
    "padding": "same|valid",
    "padding_mode": "zeros|reflect|replicate|circular|border|reflection",
    "approximate": "none|tanh",
    "rounding_mode": "floor|trunc",
    "nonlinearity": "tanh|relu",
    "direction": "forward|reverse|bidirectional",
    "reduce": "add|mul|max|min|sum|prod|amax|amin",
    "p": "fro",
    "equation": "[a-zA-Z.,]*(->[a-zA-Z.]*)?",
    "memory_format": r"torch\.(preserve_format|contiguous_format|channels_last|channels_last_3d)",
    "dtype": r"torch\.(float|double|half|bfloat16|long|int|short|int8|uint8|bool)|float32|bool|u?int(8|16|32|64)",
}


@dataclass(frozen=True)
class Computed:
    """Stands in a parameter for the value of one of the operator's inputs."""

    position: int


def check_value(name: str, value: Any, default: Any) -> None:
    fits: object
    if isinstance(value, tuple):
        fits = re.fullmatch(_LISTS, name) and all(item is None or _is_number(name, item) for item in value)
    elif isinstance(value, str):
        fits = name in _WORDS and re.fullmatch(_WORDS[name], value)
    elif value is None:
        fits = default is None or name in ("p", "align_corners")
    elif isinstance(value, bool) or isinstance(default, bool):
        fits = value in (0, 1) and (default is None or isinstance(default, bool))
    else:
        fits = _is_number(name, value) and (name not in _WORDS or name in ("padding", "p"))
    if not fits:
        raise ValueError(f"{name} cannot be {value!r}")


def _is_number(name: str, value: Any) -> bool:
    if isinstance(value, float):
        return re.fullmatch(_REALS if math.isfinite(value) else _BOUNDS, name) is not None
    return type(value) is int or isinstance(value, Sym | Computed)


def with_computed(params: Params, inputs: Sequence[Operand]) -> Params:
    def known(name: str, value: Any, *, in_list: bool = False) -> Any:
        if not isinstance(value, Computed):
            return tuple(known(name, item, in_list=True) for item in value) if isinstance(value, tuple) else value
        array = inputs[value.position].value
        if array is None:
            raise Declined(f"its {name} must be known at conversion time")
        items = plain(array.ravel().tolist())
        if not re.fullmatch(_REALS, name):
            if not all(item == item // 1 for item in items):
                raise Declined(f"its {name} must be whole numbers, not {list(items)}")
            items = tuple(int(item) if isinstance(item, float) else item for item in items)
        if array.ndim and not in_list and re.fullmatch(_LISTS, name):
            return items
        if len(items) != 1:
            raise Declined(f"its {name} must be one number, not {len(items)}")
        return items[0]

    return {name: known(name, value) for name, value in params.items()}
