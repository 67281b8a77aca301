"""Layer schemas: parameter ids, weight order, and the output shape as ncnn computes it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from enum import Enum
from typing import Any, NamedTuple

import numpy as np

from .._errors import ShapeError
from .._ir.graph import Operand
from .._ir.schema import FLOAT, SCHEMAS, Descriptor, Params, Schema
from .._ir.storage import store
from .._sizes.dims import Shape
from .._sizes.expression import SizeExpression

PREFIX = "ncnn."
MAT_AXES = 4
OLDEST = 20241226  # the oldest ncnn release that the schemas were checked against
_SHAPE_EXPRESSIONS = 20250428


class Slot(NamedTuple):
    """One `id=value` of a `.param` line. ncnn misreads a number of the wrong kind, so the kind is declared."""

    id: int
    kind: type  # int, float, or SizeExpression; a tuple of numbers is an array of that kind
    default: Any = None  # None leaves it unwritten; a function derives it from the other parameters


class Weight(NamedTuple):
    """An array in the `.bin`. Only a tagged one of floats can be stored in fp16."""

    tagged: bool
    dtype: np.dtype[Any] = FLOAT


class Since(NamedTuple):
    """A use of a layer that older releases reject or get wrong. `used` takes the shapes and the parameters."""

    release: int
    what: str = ""  # follows the layer's name in messages
    used: Callable[..., Any] = lambda *_, **__: True
    only_rounding: bool = False  # they are merely less precise, so it is avoided on request but not "needed"


def four_axes(release: int) -> list[Since]:
    """Older releases take a 4-D Mat without complaint, and compute only a part of it."""
    return [Since(release, "on four axes", lambda x, *_, **__: len(x) == 4)]


INT8 = np.dtype(np.int8)
TAGGED, RAW = Weight(tagged=True), Weight(tagged=False)
TAGGED_CODES, RAW_CODES = Weight(tagged=True, dtype=INT8), Weight(tagged=False, dtype=INT8)


def _number(value: Any) -> Any:
    """A graph holds the number that an enumeration's member stands for."""
    return value.value if isinstance(value, Enum) else value


def integer(id_: int, default: Any = None) -> Slot:
    return Slot(id_, int, _number(default))


def real(id_: int, default: Any = None) -> Slot:
    return Slot(id_, float, default)


def sizes(id_: int) -> Slot:
    return Slot(id_, SizeExpression)


def same(name: str) -> Callable[[Params], Any]:
    return lambda params: params[name]


def request() -> Slot:
    """What a pass asks of later rules. It is not written, and changes nothing by itself."""
    return Slot(-1, object)


def given(params: Params, *forms: str) -> Any:
    """A weight, in whichever of its forms the layer has it."""
    return next((params[form] for form in forms if params.get(form) is not None), None)


def size_of(*forms: str) -> Callable[[Params], int]:
    return lambda params: getattr(given(params, *forms), "size", 0)


def has(*forms: str) -> Callable[[Params], int]:
    return lambda params: int(given(params, *forms) is not None)


@dataclass(kw_only=True, eq=False, repr=False)
class LayerSchema(Schema):
    """What a schema says, and how the layer is written."""

    slots: dict[str, Slot]
    weights: dict[str, Weight]  # in file order; they are held among the parameters
    features: tuple[Since, ...] = ()
    int32_input: bool = False

    def complete(self, params: Mapping[str, Any], inputs: Sequence[Operand | None]) -> Params:
        named = {self.name_of(key): _number(value) for key, value in params.items()}
        result = super().complete(named, inputs)
        for name, weight in self.weights.items():
            if result[name] is not None:
                result[name] = store.keep(np.asarray(result[name], weight.dtype))
        for name, slot in self.slots.items():
            if result[name] is None and callable(slot.default):
                result[name] = slot.default(result)
        return result

    def is_default(self, name: str, value: Any, params: Params) -> bool:
        slot = self.slots.get(name)
        if slot and callable(slot.default):
            return bool(value == slot.default(params))
        return super().is_default(name, value, params)

    def name_of(self, key: str) -> str:
        """pnnx's patterns give parameters by id."""
        return next((name for name, slot in self.slots.items() if str(slot.id) == key), key) if key.isdigit() else key


def define_layer(
    layer: str,
    shape: Callable[..., Shape | list[Shape]],
    /,
    *,
    int32_input: Any = False,
    since: Any = (),
    **fields: Any,
) -> None:
    """Registers `ncnn.LAYER`. `shape` takes the inputs' shapes and the parameters, and gives a shape or a list.

    `since` is the release that brought the layer, or a list of `Since`.
    """

    def infer(*inputs: Operand, **params: Any) -> Descriptor | list[Descriptor]:
        if not all(x is not None and 1 <= x.rank <= MAT_AXES for x in inputs):
            raise ShapeError(f"{layer} takes Mats of one to four axes, not {inputs}")
        result = shape(*[x.shape for x in inputs], **params)
        return [Descriptor(FLOAT, s) for s in result] if isinstance(result, list) else Descriptor(FLOAT, result)

    slots = {name: field for name, field in fields.items() if isinstance(field, Slot)}
    weights = {name: field for name, field in fields.items() if isinstance(field, Weight)}
    defaults = {name: None if callable(slot.default) else slot.default for name, slot in slots.items()}
    features = [Since(since)] if isinstance(since, int) else list(since)
    if expressions := [name for name, slot in slots.items() if slot.kind is SizeExpression]:
        features.append(Since(_SHAPE_EXPRESSIONS, "at an open size", lambda *_, **p: any(p[n] for n in expressions)))
        features.append(
            Since(20261020, "with so long a shape expression", lambda *_, **p: any(_is_long(p[n]) for n in expressions))
        )
    SCHEMAS[PREFIX + layer] = LayerSchema(
        type=PREFIX + layer,
        defaults=defaults | dict.fromkeys(weights),
        variadic=True,
        infer=infer,
        slots=slots,
        weights=weights,
        features=tuple(features),
        int32_input=int32_input,
    )


def _is_long(sizes: Any) -> bool:
    """Older releases read a text up to its first comma, and then have room for 241 characters."""
    text = getattr(sizes, "text", "")
    return len(text) - text.find(",") > 241


def unchanged(x: Shape, **_: Any) -> Shape:
    return x
