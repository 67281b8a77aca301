"""The last check before writing. ncnn checks almost nothing itself, and would compute nonsense or crash."""

from .._errors import Declined, PassError, Refusal, ShapeError, UnsupportedError
from .._ir.graph import INPUT, OUTPUT, Graph, Operator
from .._ir.schema import Descriptor
from .._sizes.constraints import agree
from .._sizes.dims import LARGEST_SIZE, bounds, product
from .layer import MAT_AXES, LayerSchema
from .writer import param_words


def check_legal(graph: Graph) -> None:
    refusals = []
    for operator in graph:
        try:
            _check_layer(operator)
            if why := graph.target.lacks(operator):
                raise Declined(why)
        except Declined as reason:
            refusals.append(Refusal(*operator.origin, (str(reason),)))
    if refusals:
        raise UnsupportedError(refusals)
    for operator in graph:
        for blob in operator.operands:
            if blob.producer is None or len(blob.readers) > 1 or operator.inputs.count(blob) > 1:
                raise PassError(f"{operator} reads {blob}, which is a bare constant or has a second reader")


def _check_layer(operator: Operator) -> None:
    schema = operator.schema
    if isinstance(schema, LayerSchema) and schema.infer:
        list(param_words(operator, operator.params))
        try:
            computed = schema.infer(*operator.inputs, **operator.params)
        except ShapeError as error:
            raise PassError(f"{operator}: {error}") from error
        for blob, descriptor in zip(operator.outputs, [computed] if isinstance(computed, Descriptor) else computed):
            if not agree(blob.shape, descriptor.shape):
                raise PassError(
                    f"ncnn would give {operator} the shape {list(descriptor.shape)}, not {list(blob.shape)}"
                )
    elif operator.type not in (INPUT, OUTPUT):
        raise Declined(f"{operator.type} is no ncnn layer")
    for blob in (*operator.operands, *operator.outputs):
        if not 1 <= blob.rank <= MAT_AXES or 0 in blob.shape or bounds(product(blob.shape))[0] > LARGEST_SIZE:
            raise Declined(f"an ncnn Mat cannot hold the shape {list(blob.shape)}")
