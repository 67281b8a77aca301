"""The runtime that a graph is meant for."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from .._errors import OptionError

if TYPE_CHECKING:
    from .graph import Operator

DEVICES = ("arm", "x86", "vulkan")
PRECISIONS = ("auto", "fp32")
_CPUS = ("arm", "x86")


@dataclass(frozen=True, kw_only=True)
class Target:
    """Results are right on every device. `device` only decides between layers that compute the same."""

    device: str | None = None
    release: int | None = None  # of ncnn; by default the newest
    fp16: bool = False  # weights are stored in half precision
    int8: bool = False  # layers that gain from it will be quantised
    fp32: bool = False  # every layer computes in fp32, whatever the app's options are
    steps: bool = False  # most runs take a single token

    def __post_init__(self) -> None:
        if self.device not in (None, *DEVICES):
            raise OptionError(f"the target must be one of {', '.join(DEVICES)}, not {self.device!r}")

    def within(self, *devices: str) -> bool:
        """Whether these are all the devices that speed is wanted on: the one named, or else both kinds of CPU."""
        return set(devices).issuperset([self.device] if self.device else _CPUS)

    def lacks(self, operator: Operator) -> str:
        """Why it cannot run the operator, or nothing."""
        return ""

    def stand_ins(self, operator: Operator) -> Sequence[Any]:
        """The rules that replace an operator that it lacks."""
        return ()
