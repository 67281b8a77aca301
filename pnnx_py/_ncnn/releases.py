"""Which ncnn release a graph needs. The layer schemas hold the facts."""

from .._ir.graph import Graph, Operator
from .layer import OLDEST, LayerSchema, Since

RELEASES = (OLDEST, 20250428, 20250503, 20250916, 20260114, 20260526, 20261020)  # those that are tested


def release_needed(graph: Graph) -> int:
    features = (feature for layer in graph for feature in features_used(layer) if not feature.only_rounding)
    return max((feature.release for feature in features), default=OLDEST)


def features_used(layer: Operator) -> list[Since]:
    features = layer.schema.features if isinstance(layer.schema, LayerSchema) else ()
    return [feature for feature in features if feature.used(*[x.shape for x in layer.operands], **layer.params)]
