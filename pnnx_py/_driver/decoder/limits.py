"""How many tokens a decoder takes: in all, and at a time."""

import bisect
import contextlib
import json
from collections.abc import Iterator
from pathlib import Path

import numpy as np

from ..._errors import OptionError
from ..._ir.graph import Graph, Operand
from ..._ir.respell import respell
from ..._ncnn.decoding import Role, port_with
from ..._sizes.constraints import unify
from ..._sizes.dims import Sym, product, substitute, symbols_of
from .caches import WAY_OUT
from .values import computed, inputs_behind, moves, origins

_FARTHEST = 1 << 18  # a table with more positions counts as endless
_HIDDEN = -1e4  # a score that is shifted by this has no weight
_LONG_PROMPT = 1 << 14
# A causal model spends half of its attention on hidden keys if it gets a prompt at once, and more memory.
_CHUNK = 128


def stated_length(model: Path) -> int | None:
    """Computed positions have no end in the graph, but exporters save the length that the model was trained for."""
    for name, keys in {
        "config.json": ["max_position_embeddings"],
        "genai_config.json": ["model", "context_length"],
    }.items():
        with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
            value = json.loads(model.with_name(name).read_bytes())
            for key in keys:
                value = value[key]
            if type(value) is int and value > 0:
                return value
    return None


def find_max_length(graph: Graph, stated: int | None) -> None:
    """The most tokens for which each table has a row. ncnn would take the last row for all later ones."""
    behind = inputs_behind(graph)
    lookups = [step for step in graph if step.type == "torch.index_select" and not behind.get(step.operands[1], True)]
    rows = {step.operands[1]: step.operands[0].shape[step.params["dim"]] for step in lookups}
    own = set(symbols_of([_position(graph), _count(graph)]))
    claims = [claim for claim in graph.sizes.assumptions if own.issuperset(claim.symbols)]

    def is_beyond(position: int) -> bool:
        sizes = _sizes(graph, position, 1)
        return not all(claim.holds(sizes) for claim in claims) or any(
            places.max() >= substitute(rows[x], sizes) for x, places in computed(graph, rows, sizes).items()
        )

    if is_beyond(1):
        raise OptionError(f"the model needs a past, or several tokens at once, so it cannot start empty; {WAY_OUT}")
    length = bisect.bisect_left(range(1, _FARTHEST), True, key=is_beyond) if is_beyond(_FARTHEST) else stated
    port_with(graph, Role.TOKENS).params["max_length"] = length


def find_chunk(graph: Graph) -> None:
    """A prompt may be fed in parts only if no token depends on later ones, nor on how many there are."""
    tokens = port_with(graph, Role.TOKENS).params
    count, others = _count(graph), [port.outputs[0] for port in graph.inputs if "role" not in port.params]
    if not isinstance(count, Sym):
        tokens["chunk"] = count
    elif not any(count in x.shape for x in others) and _is_causal(graph) and _ignores_count(graph):
        tokens["chunk"] = _CHUNK
    elif tokens["merged"] and not _is_causal(graph):
        # Its later steps were traced with one token, which needs no mask. Several would see one another.
        tokens["chunk"] = unify(count, 1)
        respell(graph)
        del port_with(graph, Role.TOKENS).params["declared_shape"]
    else:
        tokens["chunk"] = None


def _is_causal(graph: Graph) -> bool:
    """Whether each cache is read by attention alone, and with a mask that hides the future."""
    behind, masks, caches = inputs_behind(graph), set[Operand](), set[Operand]()
    for step in (step for step in graph if step.type == "F.scaled_dot_product_attention"):
        read = {
            x
            for y in step.operands[1:3]
            for x in origins(y, moves)
            if x.producer and x.producer.type == "Tensor.cached"
        }
        if read and (len(step.operands) < 4 or behind.get(step.operands[3])):
            return False
        caches |= read
        masks.update(step.operands[3:] if read else ())
    if any(step.type == "Tensor.cached" and step.outputs[0] not in caches for step in graph):
        return False
    future = np.triu(np.ones((3, 4), bool), 2)
    values = computed(graph, masks, _sizes(graph, 2, 3)).values()
    return all(mask.shape[-2:] == future.shape and (mask[..., future] <= _HIDDEN).all() for mask in values)


def _ignores_count(graph: Graph) -> bool:
    """Whether what is computed from the sizes is the same for the first token, however many follow."""
    longest = min(port_with(graph, Role.TOKENS).params["max_length"] or _LONG_PROMPT, _LONG_PROMPT)
    tables = list(_made_of_sizes(graph))
    alone = computed(graph, tables, _sizes(graph, 1, 1))
    squares = [x for x in tables if origins(x, lambda step: not _is_square(step.outputs[0]))]  # too large otherwise
    among = computed(graph, squares, _sizes(graph, 1, min(3, longest)))
    among |= computed(graph, [x for x in tables if x not in among], _sizes(graph, 1, longest))
    return all(np.allclose(among[x][tuple(map(slice, first.shape))], first) for x, first in alone.items())


def _is_square(x: Operand) -> bool:
    return any(len(monomial) > 1 for monomial in getattr(product(x.shape), "terms", ()))


def _made_of_sizes(graph: Graph) -> Iterator[Operand]:
    behind = inputs_behind(graph)
    read = {x: None for step in graph if step.outputs and behind[step.outputs[0]] for x in step.operands}
    return (x for x in read if not behind.get(x) and (x.value is None or x.value.dtype == object))


def _position(graph: Graph) -> Sym | int:
    return port_with(graph, Role.POSITION).outputs[0].shape[0]


def _count(graph: Graph) -> Sym | int:
    count: Sym | int = graph.sizes.solved(port_with(graph, Role.TOKENS).params["count"])
    return count


def _sizes(graph: Graph, position: int, count: int) -> dict[str, int]:
    """The other open sizes are as small as they can be."""
    least = {name: symbol.low for name, symbol in graph.sizes.symbols.items()}
    return least | {str(_position(graph)): position, str(_count(graph)): count}
