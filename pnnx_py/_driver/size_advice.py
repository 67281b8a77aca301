"""Finding, by trial, the open sizes that stand in the way of a conversion. Imported only after a refusal."""

import shlex
from collections.abc import Callable, Mapping, Sequence

from .._errors import PnnxError, UnsupportedError
from .._readers.input_shapes import InputShapes
from .._sizes.assumptions import Sizes
from .._sizes.dims import Shape

_TRIED_NEAR = (64, 224, 16)  # the nodes behind a refused one may need more of a size than is known
_MOST_REOPENED = 6


def fixing_advice(declared: Mapping[str, Shape], sizes: Sizes, convert: Callable[[InputShapes], object]) -> str | None:
    """The flags that fix as few sizes as it takes, or None if no fixing helps."""

    def shapes(fixed: Mapping[str, int]) -> InputShapes:
        return {
            name: [dim if isinstance(dim, int) else fixed.get(str(dim), str(dim)) for dim in shape]
            for name, shape in declared.items()
        }

    def converts(fixed: Mapping[str, int]) -> bool:
        try:
            convert(shapes(fixed))
        except PnnxError:
            return False
        return True

    for near in _TRIED_NEAR:
        try:
            fixed = {name: size for name, size in sizes.sample(near, alike=True).items() if name in sizes.of_inputs}
            convert(shapes(fixed))
            break
        except UnsupportedError:
            return None
        except PnnxError:
            continue
    else:
        return None
    for name in list(fixed)[:_MOST_REOPENED]:
        fewer = {other: size for other, size in fixed.items() if other != name}
        fixed = fewer if fewer and converts(fewer) else fixed
    places = {
        str(dim): f"axis {axis} of {name!r} ({dim})"
        for name, shape in reversed(list(declared.items()))
        for axis, dim in enumerate(shape)
    }
    flags = (f"--input-shape {shlex.quote(f'{name}={_listed(shape)}')}" for name, shape in shapes(fixed).items())
    return (
        f"The model converts if {' and '.join(places[name] for name in fixed)} {'are' if len(fixed) > 1 else 'is'} "
        f"fixed. Give the size that you will use, as in:\n  {' '.join(flags)}"
    )


def _listed(shape: Sequence[int | str]) -> str:
    return ",".join(map(str, shape))
