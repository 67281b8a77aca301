"""What the text of a built-in match shows at a glance, which spares compiling the rules that a graph has no use for.

It relies on the way in which those are written. A test compares its answers with the compiled matches.
"""

import re
from collections.abc import Iterator, Mapping

_INFIX = {
    "torch.add": "+", "torch.sub": "-", "torch.mul": "*", "torch.div": "/", "torch.pow": "**", "torch.neg": "-",
    "torch.remainder": "%", "torch.matmul": "@", "torch.logical_and": "&", "torch.logical_not": "~",
    "torch.gt": ">", "torch.ge": ">",
}  # fmt: skip
_BINARY = {symbol: type_ for type_, symbol in _INFIX.items() if type_ != "torch.neg"}
_ONE_CALL = re.compile(r"[^=]*= *(\w+\.\w+)\((?:[^()]++|\((?:[^()]++|\([^()]*+\))*+\))*+\)")
_TARGETS = re.compile(r"^([\w, *]+) = ", re.MULTILINE)
_PARAMETER = re.compile(r"\b\w+=(?:[^(),]++|\([^()]*+\))*+|\de-")
_TOKEN = re.compile(r"[\w.]+|[(),|]|(?<=[\w)]) ?(?:\*\*|[-+*/]|@ )")


def symbol_of(type_: str) -> str:
    """What a match may write in place of the type's name."""
    return _INFIX.get(type_, type_)


def mentions(match: str, type_: str | None) -> bool:
    return bool(type_ and (type_ in match or symbol_of(type_) in match))


def root_type(match: str) -> str | None:
    """None unless the last statement is one call."""
    root = _ONE_CALL.fullmatch(match.rpartition("\n")[2])
    return root[1] if root else None


def needed_types(match: str) -> frozenset[str]:
    """Some of the types that the last statement, with those that it reads, cannot match without."""
    _, *parts = _TARGETS.split(_PARAMETER.sub("", match))
    defined: dict[str, set[str]] = {}
    needed: set[str] = set()
    for targets, value in zip(parts[::2], parts[1::2]):
        needed = _needed_within(iter(_TOKEN.findall(f"{value})")), defined)
        defined[targets.strip()] = needed
    return frozenset(needed)


def _needed_within(tokens: Iterator[str], defined: Mapping[str, set[str]]) -> set[str]:
    """Up to the closing parenthesis: what any argument needs in all of its alternatives."""
    needed: set[str] = set()
    alternatives: list[set[str]] = [set()]
    for token in map(str.strip, tokens):
        if token in (",", ")"):
            needed |= set.intersection(*alternatives)
            if token == ")":
                break
            alternatives = [set()]
        elif token == "|":
            alternatives.append(set())
        elif token == "(":
            alternatives[-1] |= _needed_within(tokens, defined)
        elif token in defined:
            alternatives[-1] |= defined[token]
        elif token in _BINARY or token.startswith(("F.", "torch.", "Tensor.", "ncnn.")):
            alternatives[-1].add(_BINARY.get(token, token))
    return needed
