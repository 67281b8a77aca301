"""Finding, by trial, the sizes and inputs that would have to be fixed. Imported only after a refusal."""

import math
import shlex
from collections.abc import Callable, Mapping, Sequence
from typing import NamedTuple, TypeAlias

from .._errors import PnnxError, Refusal, UnsupportedError, listing
from .._ir.graph import INPUT, Graph, Operator, Origin
from .._readers.input_shapes import InputShapes
from .._sizes.dims import Shape, is_static
from .input_values import InputValues

_TRIED_NEAR = (64, 224, 16)  # the nodes behind a refused one may need more of a size than is known
_MOST_VALUES = 8  # in an input that is a setting rather than data
_SPARE_NODES, _MOST_SPARE_TRIALS = 6000, 8  # converted in all, only to make the advice shorter


class Remedy(NamedTuple):
    """An open size that is fixed, or an input that is given a value."""

    name: str
    size: int | None = None


Trial: TypeAlias = Callable[[InputShapes, InputValues], object]


class Remedies:
    """`declared` has the inputs' shapes as they were read, and `convert` takes shapes and values."""

    def __init__(
        self, graph: Graph, declared: Mapping[str, Shape], refusals: Sequence[Refusal], convert: Trial
    ) -> None:
        self._graph, self._declared, self._convert = graph, declared, convert
        self._refused = {Origin(refusal.type, refusal.node) for refusal in refusals}

    def advice(self, nodes: int) -> tuple[str, bool]:
        """The flags that clear the most, with as few as it takes, and whether the model then converts."""
        remedies, left = self._best()
        cleared = self._refused - left
        if not cleared:
            return "", False
        for remedy in remedies[: min(_SPARE_NODES // nodes, _MOST_SPARE_TRIALS)]:
            fewer = [other for other in remedies if other != remedy]
            if fewer and self._left(fewer) == left:
                remedies = fewer
        names = listing(sorted(origin.name for origin in cleared))
        effect = f"Of these, {names} can be converted" if left else "The model converts"
        subjects, kinds = " and ".join(map(self._subject, remedies)), {r.size is None for r in remedies}
        given = " and ".join("value" if is_value else "size" for is_value in sorted(kinds))
        stand_in = " in place of each 1" * (kinds == {True})
        return (
            f"{effect} if {subjects} {'are' if len(remedies) > 1 else 'is'} fixed. "
            f"Give the {given} that you will use{stand_in}, as in:\n  {self._flags(remedies)}"
        ), not left

    def _best(self) -> tuple[list[Remedy], set[Origin]]:
        """Sizes alone are preferred, since a value takes an input away."""
        best, settings, sizes = (list[Remedy](), self._refused), self._settings(), self._graph.sizes
        for values in ([], settings) if settings else ([],):
            for near in _TRIED_NEAR if sizes.of_inputs else _TRIED_NEAR[: len(values)][:1]:
                fixed = [Remedy(*pair) for pair in sizes.sample(near, alike=True).items() if pair[0] in sizes.of_inputs]
                if (left := self._left(remedies := fixed + values)) is not None:
                    if not left:
                        return remedies, left
                    best = max(best, (remedies, left), key=lambda tried: len(self._refused - tried[1]))
                    break
        return best

    def _left(self, remedies: Sequence[Remedy]) -> set[Origin] | None:
        """The nodes that are still refused, or None if the model does not take these sizes and values."""
        try:
            self._convert(self._shapes(remedies), {name: 1 for name, size in remedies if size is None})
        except UnsupportedError as error:
            return {Origin(refusal.type, refusal.node) for refusal in error.refusals}
        except PnnxError:
            return None
        return set()

    def _settings(self) -> list[Remedy]:
        """The small inputs on which a refused node depends."""
        behind: set[Operator | None] = set()
        for operator in reversed(list(self._graph)):
            if operator in behind or (operator.origin in self._refused and operator.type != INPUT):
                behind.update(x.producer for x in operator.operands)
        names = [port.params["name"] for port in self._graph.inputs if port in behind]
        shapes = {name: shape for name, shape in self._declared.items() if name in names and is_static(shape)}
        return [Remedy(name) for name, shape in shapes.items() if len(shape) < 2 and math.prod(shape) <= _MOST_VALUES]

    def _shapes(self, remedies: Sequence[Remedy]) -> InputShapes:
        fixed = {name: size for name, size in remedies if size}
        return {
            name: [dim if isinstance(dim, int) else fixed.get(str(dim), str(dim)) for dim in shape]
            for name, shape in self._declared.items()
        }

    def _subject(self, remedy: Remedy) -> str:
        return (
            f"{place_of(remedy.name, self._declared)} ({remedy.name})" if remedy.size else f"the input {remedy.name!r}"
        )

    def _flags(self, remedies: Sequence[Remedy]) -> str:
        shapes = self._shapes(remedies) if any(remedy.size for remedy in remedies) else {}
        flags = [
            ("--input-shape", name, shape) for name, shape in shapes.items() if not is_static(self._declared[name])
        ]
        values = [name for name, size in remedies if size is None]
        flags += [("--input-value", name, [1] * math.prod(self._declared[name])) for name in values]
        return " ".join(f"{flag} {shlex.quote(name + '=' + ','.join(map(str, items)))}" for flag, name, items in flags)


def place_of(size: str, declared: Mapping[str, Shape]) -> str:
    return next(
        f"axis {n} of {name!r}" for name, shape in declared.items() for n, dim in enumerate(shape) if str(dim) == size
    )
