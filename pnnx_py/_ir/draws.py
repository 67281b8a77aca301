"""Where a graph's random numbers come from."""

from typing import NamedTuple


class Draws(NamedTuple):
    seed: int = 0
    is_fed: bool = False  # the caller gives the seed at each run, as an input
    streams: tuple[tuple[str, int], ...] = ()  # by the name of the result, which is "" within a subgraph
