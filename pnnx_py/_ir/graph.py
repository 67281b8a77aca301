"""The operator/operand graph. Only the graph's own methods edit edges."""

from __future__ import annotations

import copy
import enum
from collections import Counter
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from contextlib import AbstractContextManager
from operator import attrgetter
from typing import Any, NamedTuple

import numpy as np

from .. import _limits
from .._errors import Declined, ModelError, PassError, ShapeError, listing, suggestion
from .._sizes.assumptions import Assumption, Sizes
from .._sizes.constraints import agree
from .._sizes.dims import Shape, Sym, symbols_of
from .draws import Draws
from .fold import as_array, fold
from .precision import Precision
from .schema import FLOAT, SCHEMAS, Array, Descriptor, Params, Schema, find_schema, flattened
from .storage import peak
from .target import Target
from .traits import Trait

INPUT, OUTPUT = "pnnx.Input", "pnnx.Output"
_READERS = attrgetter("readers")


class Stage(enum.IntEnum):
    """How far a graph has come, and so what its operators are."""

    READ = enum.auto()  # a reader's, which may have no shapes
    RAISED = enum.auto()  # core operators, in the model's shapes
    LAID_OUT = enum.auto()  # core operators, in the shapes of Mats
    LOWERED = enum.auto()  # layers


class Origin(NamedTuple):
    """A node of the source model."""

    type: str
    name: str

    def __str__(self) -> str:
        return f"{self.type} {listing([self.name])}"


class Undescribed(Declined):
    """The operand comes from an operator that has not been raised."""


class Operand:
    """A tensor. A constant has a `value` and no producer; the value may hold open sizes."""

    __slots__ = ("calibrated", "descriptor", "name", "producer", "readers", "value")

    def __init__(self, descriptor: Descriptor | None = None, value: Array | None = None, name: str = "") -> None:
        self.descriptor, self.value, self.name = descriptor, value, name
        self.producer: Operator | None = None
        self.readers: dict[Operator, None] = {}  # an ordered set, so that results are reproducible
        self.calibrated: tuple[float, float] | None = None  # the range over which a quantised model spreads 8 bits

    def stand_for(self, other: Operand) -> None:
        """Takes over what is known of an operand that has the same values, in whatever order."""
        self.name, self.calibrated = self.name or other.name, self.calibrated or other.calibrated

    def _described(self) -> Descriptor:
        if self.descriptor is None:
            raise Undescribed(f"the shape of {self.name!r} is unknown")
        return self.descriptor

    @property
    def dtype(self) -> np.dtype[Any]:
        return (self.descriptor or self._described()).dtype

    @property
    def shape(self) -> Shape:
        return (self.descriptor or self._described()).shape

    @property
    def rank(self) -> int:
        return len((self.descriptor or self._described()).shape)

    def __repr__(self) -> str:
        return f"<{self.name or 'operand'}{f' {self.dtype}{list(self.shape)}' if self.descriptor else ''}>"


class Operator:
    """What replaces an operator inherits its `precision`, its `origins` and `quantised`."""

    __slots__ = ("inputs", "origins", "outputs", "params", "precision", "quantised", "type")

    def __init__(self, type_: str, inputs: Sequence[Operand | None], params: Params) -> None:
        self.type, self.inputs, self.params = type_, tuple(inputs), params
        self.outputs: tuple[Operand, ...] = ()
        self.origins: tuple[Origin, ...] = ()
        self.precision = Precision.ANY
        self.quantised = False  # whether the model holds its weights in 8 bits or fewer

    @property
    def exact(self) -> bool:
        """Whether it computes in fp32 whatever the runtime's options are."""
        return Precision.FP32 in self.precision

    @exact.setter
    def exact(self, wanted: bool) -> None:
        self.precision = self.precision | Precision.FP32 if wanted else self.precision & ~Precision.FP32

    @property
    def schema(self) -> Schema | None:
        return SCHEMAS.get(self.type) or find_schema(self.type)

    @property
    def traits(self) -> Trait:
        if (schema := self.schema) is None:
            return Trait.NONE if self.type in (INPUT, OUTPUT) else Trait.STEP
        return schema.traits if isinstance(schema.traits, Trait) else schema.traits(**self.params)

    @property
    def operands(self) -> list[Operand]:
        """The inputs that are present."""
        return list(filter(None, self.inputs))

    @property
    def origin(self) -> Origin:
        return self.origins[0] if self.origins else Origin(self.type, self.params.get("name", ""))

    @property
    def flops(self) -> Any:
        schema = self.schema
        return schema.flops(self.outputs[0], *self.inputs, **self.params) if schema and schema.flops else 0

    @property
    def terms(self) -> Any:
        """How many numbers it adds up for one element of its result."""
        schema = self.schema
        return schema.terms(*self.inputs, **self.params) if schema and schema.terms else 0

    @property
    def peaks(self) -> list[float]:
        """The largest finite magnitude in each weight among the parameters, the longest weight first."""
        weights = [value for value in self.params.values() if isinstance(value, np.ndarray) and value.size]
        return [peak(weight) for weight in sorted(weights, key=np.size, reverse=True)]

    def __repr__(self) -> str:
        return f"{self.type} (from {self.origin})"


class Graph:
    """Operators are kept unordered; iterating gives them with producers first."""

    def __init__(self) -> None:
        self.inputs: list[Operator] = []
        self.outputs: list[Operator] = []
        self.counts: list[Operator] = []  # further outputs: the true lengths of those whose length depends on data
        self.measures: list[Operator] = []  # outputs for the graph's own use, each of which defines a size from data
        self.stage = Stage.READ
        self.sizes = Sizes()
        self.notes: list[str] = []
        self.metadata: Mapping[str, str] = {}  # the model's own, such as the names of its classes
        self.fixed_inputs: Mapping[str, tuple[Array, Shape]] = {}  # that the user made constants: one value, or all
        self.draws = Draws()
        self.types: set[str] = set()  # of all the operators that it has held
        self.fired: Counter[str] = Counter()  # rewrites, by rule
        self.declined: dict[tuple[str, Origin], dict[str, None]] = {}  # the reasons, by operator type and origin
        self.functions: Callable[[Operator], Graph | None] = lambda _: None  # an operator's body, if it has one
        self.target = Target()
        self.int8: Mapping[str, Any] = {}  # what quantisation chose and measured, as the manifest has it
        self.is_measured = False  # whether its activations were checked on samples
        self.watch: Callable[[Any, Operand, Operand], None] | None = None  # sees a rule, a result and its replacement
        self.waives: Callable[[Any], bool] = lambda _: False  # sees each guard that fails, and may let it pass
        self.analyses: dict[object, Any] = {}  # what each has found during the pass under way
        self._operators: dict[Operator, None] = {}
        self._order: list[Operator] | None = None  # until an edge changes
        self._derivation: _Derivation | None = None
        self._suspects: list[Operator | None] = []

    def __repr__(self) -> str:
        return f"graph_of_{len(self)}_operators"

    def __len__(self) -> int:
        return len(self._operators)

    def __contains__(self, operator: Operator) -> bool:
        return operator in self._operators

    def __iter__(self) -> Iterator[Operator]:
        """A snapshot in dataflow order, less the operators that are removed on the way."""
        self._order = self._order or self._ordered()
        return filter(self._operators.__contains__, self._order)

    def copy(self) -> Graph:
        """A graph that can be converted apart from this one, to the same bytes. Weights and open sizes are shared."""
        twins: dict[Any, Any] = {None: None}
        for operator in self._operators:
            twins[operator] = copy.copy(operator)
            twins |= {x: copy.copy(x) for x in (*operator.inputs, *operator.outputs) if x not in twins}
        for twin in twins.values():
            if isinstance(twin, Operator):
                twin.inputs, twin.outputs = (tuple([twins[x] for x in xs]) for xs in (twin.inputs, twin.outputs))
                twin.params = dict(twin.params)
            elif twin:
                twin.producer, twin.readers = twins[twin.producer], {twins[reader]: None for reader in twin.readers}
        graph = copy.copy(self)
        graph.inputs, graph.outputs = ([twins[port] for port in ports] for ports in (self.inputs, self.outputs))
        graph.counts, graph.measures = ([twins[port] for port in ports] for ports in (self.counts, self.measures))
        graph.notes, graph.types, graph.fired = self.notes.copy(), self.types.copy(), self.fired.copy()
        graph.declined = {key: reasons.copy() for key, reasons in self.declined.items()}
        graph._operators = {twins[operator]: None for operator in self._operators}
        graph.analyses, graph._order, graph._suspects = {}, None, []
        return graph

    def walk(self, hooks: Mapping[str, Callable[[Operator], object]]) -> None:
        """Calls the hook for each operator's type, or else the one for `"*"`. Hooks may edit the graph."""
        for operator in self:
            if hook := hooks.get(operator.type) or hooks.get("*"):
                hook(operator)

    def to_networkx(self) -> Any:
        import networkx

        result = networkx.DiGraph()
        result.add_nodes_from(self._operators)
        result.add_edges_from((x.producer, op) for op in self._operators for x in op.operands if x.producer)
        return result

    def constant(self, value: Any, dtype: np.dtype[Any] | None = None) -> Operand:
        array, dtype = as_array(value, dtype)
        return Operand(Descriptor(dtype, array.shape), array)

    def add_input(self, name: str, shape: Sequence[Any], dtype: Any = FLOAT, **params: Any) -> Operand:
        """A string in `shape` names an open size."""
        dims = tuple(self.sizes.open(dim) if isinstance(dim, str) else dim for dim in shape)
        operand = Operand(Descriptor(np.dtype(dtype), dims), name=name)
        self.inputs.append(self.link(INPUT, [], [operand], {"name": name, **params}))
        return operand

    def add_output(self, name: str, operand: Operand, **params: Any) -> None:
        self.outputs.append(self.link(OUTPUT, [operand], [], {"name": name, **params}))

    def add_count(self, blob: str, operand: Operand) -> None:
        self.counts.append(self.link(OUTPUT, [operand], [], {"name": blob, "blob": blob}))

    @property
    def checks(self) -> list[Assumption]:
        """What is assumed of its sizes from data. Copies of a graph share their sizes, but not their measures."""
        own = {*self.sizes.of_inputs, *(port.params["defines"] for port in self.measures)}
        return [a for a in self.sizes.assumptions if a.is_about_data and own.issuperset(map(str, a.symbols))]

    @property
    def deriving_from(self) -> str:
        """The node whose replacement is being added."""
        return str(self._derivation.sources[0].origin) if self._derivation and self._derivation.sources else ""

    def add_measure(self, size: Sym, operand: Operand) -> None:
        """Defines a size from data: as the operand's first axis if that has this size, or else as its one element.

        Operators use a size without reading an operand, so what defines it comes before them in the graph's order.
        """
        place = len(self.measures)
        if self.stage > Stage.READ:  # some of those may need this one, so it comes as early as it can
            needed = _sizes_behind(operand)
            place = max((n + 1 for n, port in enumerate(self.measures) if port.params["defines"] in needed), default=0)
        self.measures.insert(place, self.link(OUTPUT, [operand], [], {"name": str(size), "defines": str(size)}))

    def add(self, type_: str, /, *inputs: Any, **params: Any) -> Any:
        """Adds an operator and returns its output, or a tuple of several. Constant results are folded."""
        schema = find_schema(type_)
        if schema is None or schema.infer is None:
            raise ShapeError(f"{type_!r} is no core operator or layer{suggestion(type_, SCHEMAS)}")
        operands = self.as_operands(inputs)
        if not schema.variadic and len(operands) > len(schema.inputs):
            raise ShapeError(f"{type_} takes {len(schema.inputs)} input(s), not {len(operands)}")
        if len(operands) < schema.required_inputs:
            raise ShapeError(f"{type_} needs the input {schema.inputs[len(operands)]!r}")
        params = schema.complete(params, operands)
        inferred = schema.infer(*operands, **params)
        descriptors = [inferred] if isinstance(inferred, Descriptor) else inferred
        values = fold(schema, operands, params, descriptors)
        if values is None:
            outputs = [Operand(descriptor) for descriptor in descriptors]
            operator = self.link(type_, operands, outputs, params)
            kinds = {x.dtype.kind for x in (*operands, *outputs) if x}
            if not kinds.isdisjoint("iu") if schema.exact is None else schema.exact:
                operator.exact = True
        else:
            outputs = [self.constant(value, descriptor.dtype) for value, descriptor in zip(values, descriptors)]
        return outputs[0] if isinstance(inferred, Descriptor) else tuple(outputs)

    def as_operands(self, inputs: Sequence[Any]) -> list[Operand | None]:
        """Arrays and numbers become constants. A number takes the type of the tensors beside it, if that holds it."""
        operands = list(inputs)
        while operands and operands[-1] is None:
            operands.pop()
        for position, value in enumerate(operands):
            if value is not None and not isinstance(value, Operand):
                beside = [x.dtype for x in inputs if isinstance(x, Operand) and x.descriptor and x.dtype.kind != "b"]
                whole = type(value) is int or (isinstance(value, Sym) and value.denominator == 1)
                operands[position] = self.constant(value, beside[0] if whole and beside else None)
        return operands

    def link(
        self, type_: str, inputs: Sequence[Operand | None], outputs: Sequence[Operand], params: Params
    ) -> Operator:
        """Adds an operator as it is, with no schema: for readers."""
        _limits.check(len(self._operators), _limits.NODES, "operators in the graph")
        operator = Operator(type_, inputs, params)
        operator.outputs = tuple(outputs)
        for operand in inputs:
            if operand:
                operand.readers[operator] = None
        for operand in outputs:
            operand.producer = operator
        self._operators[operator] = self._order = None
        self.types.add(type_)
        if self._derivation:
            self._derivation.adopt(operator)
        return operator

    def deriving(self, *sources: Operator, exact: bool = False) -> AbstractContextManager[list[Operator]]:
        """Operators added inside come from `sources`, and are listed in what this yields.

        Nothing is removed before the outermost block ends, so results may wait there for their readers.
        """
        return _Derivation(self, sources, exact)

    def replace(self, old: Operand, new: Operand, *, same_dtype: bool = True) -> None:
        """Makes the readers of `old` read `new`, and removes what is then unread."""
        if old is new:
            return
        if old.descriptor and not (agree(old.shape, new.shape) and (old.dtype == new.dtype or not same_dtype)):
            raise PassError(f"{old} cannot be replaced by {new}: the shape or type differs")
        if new.producer and new.producer not in self:
            raise PassError(f"{new} was removed because nothing read it; replace inside the `deriving` block")
        # What was made for `new` goes on reading `old`, so that operators can be put behind `old`.
        makers = _made_for(new)
        for reader in [reader for reader in old.readers if reader not in makers]:
            reader.inputs = tuple([new if operand is old else operand for operand in reader.inputs])
            new.readers[reader] = None
            del old.readers[reader]
        if new.producer:
            new.stand_for(old)
        self.prune([old.producer])

    def set_inputs(self, operator: Operator, inputs: Sequence[Operand | None]) -> None:
        """Rewires one operator. Its descriptors are the caller's concern."""
        before = operator.operands
        for operand in before:
            operand.readers.pop(operator, None)
        operator.inputs = tuple(inputs)
        for operand in operator.operands:
            operand.readers[operator] = None
        self.prune([operand.producer for operand in before])

    def remove_port(self, port: Operator) -> None:
        """Removes an output, or an input that nothing reads."""
        if any(operand.readers for operand in port.outputs):
            raise PassError(f"the input {port.params['name']!r} is still read")
        next(ports for ports in (self.inputs, self.outputs, self.counts, self.measures) if port in ports).remove(port)
        self.set_inputs(port, ())
        del self._operators[port]

    def prune(self, suspects: Iterable[Operator | None] | None = None) -> None:
        """Removes the operators, among `suspects` or all, that no output depends on."""
        pending, self._order = self._suspects, None
        pending += self._operators if suspects is None else suspects
        while pending and not self._derivation:
            operator = pending.pop()
            if operator not in self._operators or operator.type == INPUT:
                continue
            if operator.type == OUTPUT:
                if "defines" not in operator.params or operator.params["defines"] in self.sizes.symbols:
                    continue
                self.measures.remove(operator)  # the rule that opened its size has declined
            if not any(map(_READERS, operator.outputs)):
                del self._operators[operator]
                for operand in operator.operands:
                    operand.readers.pop(operator, None)
                    pending.append(operand.producer)
                operator.inputs = ()  # lets go of its weights

    def _ordered(self) -> list[Operator]:
        order: dict[Operator, None] = dict.fromkeys(self.inputs)
        entered: set[Operator] = set()
        stack = [*reversed(self._operators), *reversed(self.outputs), *reversed(self.measures)]
        while stack:
            if (operator := stack.pop()) in order:
                continue
            waiting = [x.producer for x in operator.inputs if x and x.producer and x.producer not in order]
            if not waiting:
                order[operator] = None
            elif operator in entered:
                raise self._cycle_error()
            else:
                entered.add(operator)
                stack += (operator, *reversed(waiting))
        return list(order)

    def _cycle_error(self) -> ModelError:
        import networkx

        names = [operator.origin.name for operator, _ in networkx.find_cycle(self.to_networkx())]
        return ModelError(f"the graph has a cycle through {listing(names)}")


class _Derivation:
    """A `deriving` block. Most are entered for a rule that then declines, so nothing is worked out in advance."""

    __slots__ = ("created", "exact", "graph", "outer", "sources")

    def __init__(self, graph: Graph, sources: tuple[Operator, ...], exact: bool) -> None:
        self.graph, self.sources, self.exact = graph, sources, exact
        self.created: list[Operator] = []

    def __enter__(self) -> list[Operator]:
        self.outer, self.graph._derivation = self.graph._derivation, self
        return self.created

    def __exit__(self, *_: object) -> None:
        self.graph._derivation = self.outer
        if self.outer:
            self.outer.created += self.created
        elif self.created or self.graph._suspects:
            self.graph.prune(self.created)

    def adopt(self, operator: Operator) -> None:
        self.created.append(operator)
        if self.exact:
            operator.exact = True
        for source in self.sources:
            operator.origins += source.origins
            operator.quantised |= source.quantised
            if source.precision is not operator.precision:
                operator.precision |= source.precision
        if len(self.sources) > 1:  # capped, so that a chain folded step by step does not take quadratic time
            operator.origins = tuple(dict.fromkeys(operator.origins))[:16]


def _sizes_behind(operand: Operand) -> set[str]:
    """The names of the open sizes that it takes to compute the operand."""
    pending, seen, dims = [operand], {operand}, list[Any]()
    while pending:
        x = pending.pop()
        dims += x.value.flat if x.value is not None and x.value.dtype == object else x.shape
        if x.producer:
            dims += flattened(x.producer.params.values())
            pending += [y for y in x.producer.operands if y not in seen]
            seen.update(x.producer.operands)
    return {symbol.text for symbol in symbols_of(dims)}


def _made_for(operand: Operand) -> set[Operator | None]:
    """Its producer and, if it is not read yet, the operators that serve only that."""
    found = {operand.producer}
    pending = [] if operand.readers or not operand.producer else operand.producer.operands
    while pending:
        producer = pending.pop().producer
        if producer and producer not in found and all(found.issuperset(x.readers) for x in producer.outputs):
            found.add(producer)
            pending += producer.operands
    return found
