"""Schemas: everything that the engine knows about an operator type, said once."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, NamedTuple, TypeAlias

import numpy as np

from .._errors import ShapeError, suggestion
from .._sizes.dims import Dim, Shape
from .traits import Span, Trait

if TYPE_CHECKING:
    from .graph import Operand
    from .needs import Need

Array: TypeAlias = np.ndarray[Any, np.dtype[Any]]
Params: TypeAlias = dict[str, Any]

FLOAT, INT, BOOL = np.dtype(np.float32), np.dtype(np.int64), np.dtype(bool)
FLT_MAX = float(np.finfo(FLOAT).max)
REQUIRED: Any = type("Required", (), {"__repr__": lambda _: "required"})()


class Descriptor(NamedTuple):
    dtype: np.dtype[Any]
    shape: Shape


@dataclass(kw_only=True, eq=False, repr=False)
class Schema:
    """`infer`, `flops` and `terms` take operands where `evaluate` takes arrays; all take the parameters by name."""

    type: str
    defaults: Params
    inputs: tuple[str, ...] = ()
    required_inputs: int = 0
    variadic: bool = False
    infer: Callable[..., Descriptor | Sequence[Descriptor]] | None = None
    evaluate: Callable[..., Any] | None = None
    evaluate_symbolic: Callable[..., Any] | None = None  # on arrays that hold open sizes
    flops: Callable[..., Any] | None = None  # takes the first output before the inputs
    spell: Mapping[str, Callable[..., Any]] = field(default_factory=dict)  # (value, rank) to its one spelling
    layout: Need | None = None
    traits: Trait | Callable[..., Trait] = Trait.STEP  # or from the parameters; where nothing is said, it may jump
    span: Callable[..., Span | list[Span]] | None = None  # from the inputs' spans and the parameters
    terms: Callable[..., Dim] | None = None  # how many it adds up for one element of its result
    of_nothing: Callable[..., Any] | None = None  # its result, or each element of that, if an input is empty
    commutative: bool = False
    exact: bool | None = None  # whether 16-bit storage must spare it; by default, if it takes or gives integers
    has_body: bool = False  # it is defined by a function, through which it can be expanded
    level: Callable[..., Params] = lambda params, inputs: params  # fills in the defaults that depend on shapes

    def arrange(self, arguments: Sequence[Any], keywords: Params) -> tuple[Sequence[Any], Params]:
        """Inputs and parameters of a call, in which either may be given by position or by name."""
        if self.variadic:
            return arguments, keywords
        count = len(self.inputs)
        if len(arguments) > count + len(self.defaults):
            raise TypeError(f"{self.type} takes {', '.join([*self.inputs, *self.defaults])}")
        params = dict(zip(self.defaults, arguments[count:])) | keywords
        return [*arguments[:count], *(params.pop(name, None) for name in self.inputs[len(arguments) :])], params

    def name_of(self, key: str) -> str:
        """The parameter that a key in one of pnnx's patterns stands for."""
        return key

    def is_default(self, name: str, value: Any, params: Params) -> bool:
        default = self.defaults.get(name, REQUIRED)
        if type(value) is type(default) is float:
            return bool(np.float32(value) == np.float32(default))
        return not isinstance(value, np.ndarray) and bool(value == default)

    def complete(self, params: Mapping[str, Any], inputs: Sequence[Operand | None]) -> Params:
        """All parameters, each in its one spelling."""
        result = self.defaults | {name: plain(value) for name, value in params.items()}
        if len(result) > len(self.defaults):
            name = next(name for name in params if name not in self.defaults)
            raise ShapeError(f"{self.type} has no parameter {name!r}{suggestion(name, self.defaults)}")
        for name, value in result.items():
            if value is REQUIRED:
                raise ShapeError(f"{self.type} needs the parameter {name!r}")
            if type(value) is str and type(self.defaults[name]) is float:
                raise ShapeError(f"{self.type} takes a number as {name!r}, not the text {value!r}")
        for name, spell in self.spell.items():
            result[name] = spell(result[name], inputs[0].rank if inputs and inputs[0] else 0)
        return result


def plain(value: Any) -> Any:
    """Parameters hold tuples and Python numbers, which compare and hash. Weights stay arrays."""
    if isinstance(value, list | tuple):
        return tuple([item if type(item) is int else plain(item) for item in value])
    return value.item() if isinstance(value, np.generic) else value


def as_tuple(value: Any) -> tuple[Any, ...]:
    """Results and parameters are one value, or a tuple of several."""
    return value if isinstance(value, tuple) else (value,)


def flattened(values: Iterable[Any]) -> list[Any]:
    return [item for value in values for item in as_tuple(value)]


SCHEMAS: dict[str, Schema] = {}
# Vocabularies too large to register at start-up, by prefix.
PROVIDERS: dict[str, Callable[[str], Schema | None]] = {}


def find_schema(type_: str) -> Schema | None:
    if type_ not in SCHEMAS:
        prefix, _, name = type_.partition(".")
        schema = PROVIDERS[prefix](name) if prefix in PROVIDERS else None
        if schema is None:
            return None
        SCHEMAS[type_] = schema
    return SCHEMAS[type_]


def functional_type(type_: str, known: Iterable[str] = SCHEMAS) -> str:
    """`nn.MaxPool2d` is `F.max_pool2d`, with its weights as inputs. Other types stay as they are."""
    if not type_.startswith("nn."):
        return type_
    letters = type_[3:].lower()
    functions = {name[2:].replace("_", ""): name for name in known if name.startswith("F.")}
    return functions.get(letters) or functions.get(re.sub(r"\dd$", "", letters), type_)
