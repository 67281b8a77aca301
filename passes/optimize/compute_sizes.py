"""Open sizes that are used as values are computed in the graph: a size is the sum of that many ones."""

import functools
from typing import Any

import numpy as np

from pnnx_py import Graph, Operand, Sym, bounds
from pnnx_py._sizes.dims import data_sizes_of

_OPERATORS = {"fmin": "torch.minimum", "fmax": "torch.maximum"}


def compute_sizes(graph: Graph) -> None:
    values = _SizeValues(graph)
    with graph.deriving() as created:
        for operator in graph:
            for operand in operator.operands:
                if operand.value is not None and operand.value.dtype == object and operand.readers:
                    with graph.deriving(operator):
                        graph.replace(operand, values.tensor(operand, operand.value))
    for step in created:
        step.exact = True


class _SizeValues:
    def __init__(self, graph: Graph) -> None:
        self.graph, self.computed = graph, dict[Any, Operand]()
        self.measures = {port.params["defines"]: port for port in graph.measures if port.operands[0].shape == (1,)}

    def tensor(self, operand: Operand, sizes: Any) -> Any:
        shaped = self.graph.add("Tensor.reshape", self._vector(list(sizes.flat)), shape=operand.shape)
        return self.graph.add("Tensor.to", shaped, dtype=operand.dtype.name)

    def _vector(self, sizes: list[Any]) -> Any:
        """Each monomial is computed once, and multiplied by its factors in all the sizes."""
        polynomials: list[Any] = [size.terms if isinstance(size, Sym) else {(): size} for size in sizes]
        terms = []
        for monomial in dict.fromkeys(monomial for polynomial in polynomials for monomial in polynomial):
            factors = np.array([polynomial.get(monomial, 0) for polynomial in polynomials], np.float32)
            stored = [self.graph.constant(factors)] * (not monomial or factors.tolist() != [1])
            terms.append(self._combined("torch.mul", [*map(self._atom, monomial), *stored]))
        return self._combined("torch.add", terms)

    def _combined(self, type_: str, operands: list[Any]) -> Any:
        return functools.reduce(functools.partial(self.graph.add, type_), operands)

    def _atom(self, atom: Any) -> Any:
        if atom not in self.computed:
            if atom.function in ("add", "sub", "mul", "div", "sqrt", *_OPERATORS):
                type_ = _OPERATORS.get(atom.function, f"torch.{atom.function}")
                self.computed[atom] = self.graph.add(type_, *[self._vector([x]) for x in atom.operands])
            elif atom.function in ("min", "max") and data_sizes_of([atom.dim]):  # it may have too many for one blob
                type_ = _OPERATORS[f"f{atom.function}"]
                self.computed[atom] = self.graph.add(type_, *[self._vector([x]) for x in atom.operands])
            elif atom.text in self.measures:  # it was a value before it became a size
                self.computed[atom] = self.graph.add("Tensor.to", *self.measures[atom.text].inputs, dtype="float32")
            else:
                self.computed[atom] = self._whole(atom.dim)
        return self.computed[atom]

    def _whole(self, size: Sym) -> Any:
        """ncnn has no empty tensors, so a size that may be less than 1 is the difference of two that may not."""
        low = bounds(size)[0]
        if low >= 1:
            return self._count(size)
        extra = 1 if low == 0 else abs(size) + 1
        return self.graph.add("torch.sub", self._count(size + extra), self._count(extra))

    def _count(self, size: Any) -> Any:
        return self.graph.add("torch.sum", self.graph.add("torch.ones", size=size), dim=0, keepdim=True)
