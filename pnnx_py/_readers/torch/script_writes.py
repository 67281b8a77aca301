"""Writes into views, as `x[..., :2].clamp_(0, 1)` makes. TorchScript's exporter drops some of them without a word.

Such a write is made to a copy, which is scattered into a new version of the tensor. Views that are read later are taken
again, from that version.
"""

from collections.abc import Iterator
from typing import Any

import torch

_SCATTERS = {"aten::slice": "aten::slice_scatter", "aten::select": "aten::select_scatter"}


def remove_writes_to_views(graph: Any) -> None:
    for node in [node for node in graph.nodes() if _aliasing(node) == "writes"]:
        chain = [node.inputsAt(0)]  # the target, and what each is a view of
        while _is_view(chain[-1].node()):
            chain.append(chain[-1].node().inputsAt(0))
        seen = [n for n, x in enumerate(chain) if _is_read_after(node, x, chain[n - 1].node() if n else node)]
        if len(chain) > 1 and seen:
            with graph.insert_point_guard(node):
                _rewrite(graph, node, chain[: seen[-1] + 1])


def _aliasing(node: Any) -> str | None:
    """Whether the node "writes" its first input, or gives what may be "views" of it."""
    if node.kind().startswith("aten::") and node.inputsSize() and "(a" in (schema := node.schema()):
        first = torch._C.parse_schema(schema).arguments[0]
        if first.alias_info and isinstance(first.type, torch._C.TensorType) and node.outputsSize() == 1:
            return "writes" if first.alias_info.is_write else "views"
    return None


def _is_view(node: Any) -> bool:
    return bool(_aliasing(node.inputsAt(0).node() if node.kind() == "prim::ListUnpack" else node))


def _views(x: Any, write: Any) -> Iterator[Any]:
    """The nodes before the write that take views of `x`."""
    return (use.user for use in x.uses() if not use.offset and _is_view(use.user) and _precedes(use.user, write))


def _precedes(node: Any, write: Any) -> bool:
    return node is not write and not node.isAfter(write)


def _is_read_after(write: Any, x: Any, but_through: Any = None) -> bool:
    views = (y for view in _views(x, write) if view is not but_through for y in view.outputs())
    return any(use.user.isAfter(write) for use in x.uses()) or any(_is_read_after(write, y) for y in views)


def _rewrite(graph: Any, write: Any, chain: list[Any]) -> None:
    target, *arguments = write.inputs()
    if write.kind() == "aten::copy_":
        new = graph.insert("aten::expand_as", [graph.insert("aten::type_as", [arguments[0], target]), target])
    else:
        new = graph.insert(write.kind(), [graph.insert("aten::clone", [target]), *arguments])
    written = new
    for view, whole in zip((x.node() for x in chain), chain[1:]):
        if view.kind() in _SCATTERS:
            new = graph.insert(_SCATTERS[view.kind()], [whole, new, *list(view.inputs())[1:]])
        elif _aliasing(view) != "writes":
            raise ValueError(f"{write.kind()} writes to a tensor through {view.kind()}; assign to a slice instead")
    _renew(graph, write, chain[-1], new)
    # The result is a view too, which later writes may go through.
    write.output().replaceAllUsesWith(_taken_again(graph, chain, new) if write.output().uses() else written)
    write.destroy()


def _taken_again(graph: Any, chain: list[Any], new: Any) -> Any:
    for x in reversed(chain[:-1]):
        new = next(iter(_view_of(graph, x.node(), new)))
    return new


def _view_of(graph: Any, view: Any, x: Any) -> list[Any]:
    if _aliasing(view) == "writes":
        return [x]
    again = graph.insertNode(graph.createClone(view, lambda value: value))
    again.replaceInput(0, x)
    return list(again.outputs())


def _renew(graph: Any, write: Any, old: Any, new: Any) -> None:
    views = [view for view in _views(old, write) if any(_is_read_after(write, y) for y in view.outputs())]
    old.replaceAllUsesAfterNodeWith(write, new)
    for view in views:
        for old_view, new_view in zip(view.outputs(), _view_of(graph, view, new)):
            _renew(graph, write, old_view, new_view)
