"""Which ncnn release a graph needs. The layer schemas hold the facts."""

import datetime

from .._errors import Declined, OptionError
from .._ir.graph import Graph, Operator
from .layer import OLDEST, LayerSchema


def release_needed(graph: Graph) -> int:
    return max((needed for layer in graph for needed, _ in _needs(layer)), default=OLDEST)


def limit_to_release(graph: Graph, release: int) -> None:
    """From now on, a rule that makes a layer too new for `release` declines."""
    try:
        datetime.date.fromisoformat(str(release))
    except ValueError:
        raise OptionError(f"an ncnn release is a date, such as 20250503, not {release}") from None
    if release < OLDEST:
        raise OptionError(f"ncnn {release} is too old; the oldest release that is supported is {OLDEST}")

    def admit(layer: Operator) -> None:
        for needed, what in _needs(layer):
            if needed > release:
                raise Declined(f"{what} needs ncnn {needed}, but --ncnn-version is {release}")

    graph.admit = admit


def _needs(layer: Operator) -> list[tuple[int, str]]:
    schema, name = layer.schema, layer.type.partition(".")[2]
    features = schema.features if isinstance(schema, LayerSchema) else ()
    return [
        (feature.release, f"{name} {feature.what}".strip())
        for feature in features
        if feature.used(*[x.shape for x in layer.operands], **layer.params)
    ]
