"""The checks that `convert` makes on request, before it writes anything."""

import tempfile
from collections.abc import Sequence
from pathlib import Path

from .._convert import Conversion
from .network import Network
from .reference import Reference
from .samples import samples_for
from .verdict import Verdict, compare, precision_of


def verify_conversion(conversion: Conversion, model: Path, sources: Sequence[str]) -> Verdict:
    reference = Reference(model)
    samples = samples_for(reference, conversion.manifest, sources)
    with tempfile.TemporaryDirectory() as folder:
        param, weights, *_ = conversion.save(folder)
        network = Network(param, weights, conversion.manifest)
        return compare(reference, network, samples, precision_of(network))
