"""What a layer costs in float and in int8. It is a table and not a timing, so that a conversion can be repeated."""

import math
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from .._ir.target import Target
from .._ncnn.feature_mask import Without, mask_for
from .._sizes.dims import substitute
from .sites import Convolution, Site, Table

# From benchmarks/int8_costs.py. In float, then in int8: for each product, input, output and weight, and for the call.
_RATES = {
    # Nanoseconds on a Xeon with AVX-512 VNNI.
    "x86": {
        "pointwise": ((0.0304, 0.301, 0.0575, 0.0, 5390.0), (0.00769, 0.2, 0.53, 0.0, 7640.0)),
        "3x3": ((0.0121, 1.86, 0.00588, 0.444, 7970.0), (0.00828, 1.69, 0.267, 0.0, 11700.0)),
        "window": ((0.0318, 1.21, 0.0, 0.0381, 6440.0), (0.00918, 0.848, 0.0, 0.0394, 10400.0)),
        "stem": ((0.0627, 1.9, 0.0, 2e-05, 5.05e-05), (0.0374, 2.75, 0.328, 1.19e-05, 7.3e-05)),
        "depthwise": ((0.0664, 0.201, 0.0, 0.0, 6350.0), (0.276, 0.919, 0.0, 1.07, 9030.0)),
        "grouped": ((0.00247, 1.67, 1.67, 1.5, 0.0), (0.00178, 1.92, 1.92, 0.282, 14900.0)),
        "row": ((0.0199, 0.0, 18.1, 0.0199, 3680.0), (0.034, 8.68, 2.84, 0.034, 4610.0)),
        "product": ((0.03, 0.0, 0.063, 0.25, 6180.0), (0.0111, 0.0572, 0.238, 0.0, 8100.0)),
    },
}
_RATES["arm"] = _RATES["x86"]
_SHIFT = {"x86": 0.25, "arm": 0.5}  # for each input, where a zero point needs a layer of its own
_SHIFT_SHARE = 0.2  # the most of a layer's gain that goes on that
_WORTHWHILE = 0.95  # a smaller gain is within the table's error
_LARGE = 1 << 16  # weights, from which a table or a product of one row is quantised for its size
_NARROW = 16  # a table's row pays 8 bytes for its scale


class Cost(NamedTuple):
    """Shares of the time that all sites take in float."""

    gain: float  # on the device that gains least; 0 unless it is worth quantising
    affords_shift: bool


def costs_of(sites: list[Site], sizes: Mapping[str, int], target: Target) -> dict[Site, Cost]:
    """`sizes` has a value for each open size. A GPU has no table, and gets what suits both CPUs."""
    devices = [target.device] if target.device in _RATES else list(_RATES)
    work = {site: _work(site, sizes) for site in sites}
    times = {
        site: np.array([np.dot(_RATES[d][kind], counts) for d in devices]) for site, (kind, counts) in work.items()
    }
    whole = sum(time[:, 0] for time in times.values())
    all_weights, costs = sum(site.weights.size for site in sites), {}
    for site, (kind, (_, inputs, *_)) in work.items():
        in_float, in_int8 = times[site].T
        gains = np.where(in_int8 < _WORTHWHILE * in_float, in_float - in_int8, 0) * (not isinstance(site, Table))
        gain = float((gains / whole).min())
        if kind == "row" and site.weights.size >= _LARGE and site.weights.shape[1] >= _NARROW:
            gain = max(gain, site.weights.size / all_weights / 2)
        shifts = np.array([_SHIFT[device] * inputs for device in devices])
        costs[site] = Cost(gain, bool((shifts <= _SHIFT_SHARE * gains).all()))
    return costs


def nanoseconds(sites: list[Site], sizes: Mapping[str, int]) -> float:
    """Roughly how long the sites take in float."""
    return sum(float(np.dot(_RATES["x86"][kind][0], counts)) for kind, counts in (_work(s, sizes) for s in sites))


def _work(site: Site, sizes: Mapping[str, int]) -> tuple[str, tuple[int, ...]]:
    """The kind of kernel, and the counts that its rates apply to."""
    inputs, outputs = (math.prod(substitute(x.shape, sizes)) for x in (*site.layer.operands, *site.layer.outputs))
    weights = site.weights
    if isinstance(site, Table):
        return "row", (0, 0, 0, 0, 1)
    if isinstance(site, Convolution):
        return _kernel(site), (outputs * weights[0, 0].size, inputs, outputs, weights.size, 1)
    kind = "row" if outputs == len(weights) else "product"
    return kind, (outputs * weights.shape[1], inputs, outputs, weights.size, 1)


def _kernel(site: Convolution) -> str:
    (groups, outputs, channels, taps), params = site.weights.shape, site.layer.params
    if groups > 1:
        return "depthwise" if min(outputs, channels) < 4 else "grouped"
    if channels < 8:
        return "stem"
    if taps == 1:
        return "pointwise"
    window = [params[f"{name}_{axis}"] for name in ("kernel", "stride", "dilation") for axis in "hw"]
    is_barred = (params["feature_mask"] | mask_for(site.layer.precision)) & Without.WINOGRAD
    return "3x3" if window == [3, 3, 1, 1, 1, 1] and not is_barred else "window"
