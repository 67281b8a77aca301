"""Einsum's equation in one spelling: no spaces, a letter for every axis, and an explicit result."""

import re
import string
from collections.abc import Sequence

from ..._ir.graph import Operand
from ..._ir.schema import Params
from ..._ops.define import expect

_TERM = r"[a-zA-Z]*(?:\.\.\.)?[a-zA-Z]*"
_ELLIPSIS = "..."


def level_einsum(params: Params, inputs: Sequence[Operand]) -> Params:
    equation = (params["equation"] or "").replace(" ", "")
    misfit = f"the equation {equation!r} does not fit the shapes {', '.join(str(list(x.shape)) for x in inputs)}"
    left, arrow, result = equation.partition("->")
    terms = left.split(",")
    expect(len(terms) == len(inputs) and all(re.fullmatch(_TERM, term) for term in (*terms, result)), misfit)
    if not arrow:
        result = _ELLIPSIS + "".join(sorted(letter for letter in left if letter.isalpha() and left.count(letter) == 1))
    # Ellipses broadcast against one another, so they share their last letters.
    hidden = [x.rank - len(term.replace(_ELLIPSIS, "")) for x, term in zip(inputs, terms)]
    spare = "".join(letter for letter in string.ascii_letters if letter not in equation)[: max(hidden)]
    terms = [term.replace(_ELLIPSIS, spare[len(spare) - count :]) for term, count in zip(terms, hidden)]
    result = result.replace(_ELLIPSIS, spare)
    expect([len(term) for term in terms] == [x.rank for x in inputs], misfit)
    expect(len(set(result)) == len(result) and set(result) <= set("".join(terms)), misfit)
    return {"equation": f"{','.join(terms)}->{result}"}
