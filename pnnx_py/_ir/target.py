"""What the runtime that a graph is meant for can run."""

from __future__ import annotations

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from .graph import Operator


class Target:
    """The newest runtime, which has everything. `fp16` says that the user means to run in half precision."""

    def __init__(self, *, fp16: bool = False) -> None:
        self.fp16 = fp16

    def lacks(self, operator: Operator) -> str:
        """Why it cannot run the operator, or nothing."""
        return ""

    def stand_ins(self, operator: Operator) -> Sequence[Any]:
        """The rules that replace an operator that it lacks."""
        return ()
