"""A PyTorch model on PyTorch itself, so that a fault of its exporter shows too."""

from collections.abc import Mapping, Sequence

import numpy as np

from ..._ir.schema import Array
from ..._readers import Model
from ..._readers.torch.export import Export
from .reference import Reference


class TorchReference(Reference):
    """PyTorch gives only the outputs. Tensors in between, and the effect of noise, come from the export."""

    runtime = "PyTorch"

    def __init__(self, export: Export) -> None:
        super().__init__(export.proto)
        self._export = export

    def run(
        self, feeds: Mapping[str, Array], names: Sequence[str], noise: float = 0.0, seed: int = 0
    ) -> dict[str, Array]:
        if feeds.keys() != self.inputs.keys() or not set(names) <= set(self.outputs):
            return super().run(feeds, names, noise, seed)
        outputs = dict(zip(self.outputs, self._export.run([feeds[name] for name in self.inputs])))
        if not noise:
            return {name: outputs[name] for name in names}
        plain, noisy = super().run(feeds, names), super().run(feeds, names, noise, seed)
        return {name: _moved(outputs[name], plain[name], noisy[name]) for name in names}


def reference_for(model: Model) -> Reference:
    return TorchReference(model) if isinstance(model, Export) else Reference(model)


def _moved(output: Array, plain: Array, noisy: Array) -> Array:
    """As far as noise moves the export's output. Were that taken as it is, a wrong export would look unstable."""
    if plain.shape != noisy.shape:
        return noisy
    if plain.shape != output.shape:
        return output
    with np.errstate(invalid="ignore"):
        return np.where(noisy == plain, output, output + np.subtract(noisy, plain, dtype=float))
