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
        "pointwise": ((0.0312, 0.369, 0.114, 0.0, 6010.0), (0.00803, 0.365, 0.592, 0.0, 9280.0)),
        "3x3": ((0.0134, 1.25, 0.0, 0.772, 8610.0), (0.00887, 2.09, 0.268, 0.0, 14700.0)),
        "window": ((0.0346, 1.22, 0.0, 0.0969, 7220.0), (0.00846, 1.02, 0.139, 0.0584, 14600.0)),
        "stem": ((0.0565, 2.1, 0.0, 0.0, 4760.0), (0.038, 2.97, 0.0, 0.0, 7430.0)),
        "depthwise": ((0.0627, 0.406, 0.0, 0.0, 6250.0), (0.371, 0.373, 1.14, 0.0, 8520.0)),
        "grouped": ((0.00243, 2.68, 2.68, 0.242, 0.0), (0.0, 2.6, 2.6, 0.724, 0.0)),
        "row": ((0.0283, 0.0, 8.48, 0.0283, 4940.0), (0.0315, 2.51, 1.59, 0.0315, 7010.0)),
        "product": ((0.0257, 0.129, 0.205, 0.229, 4800.0), (0.00608, 0.328, 0.446, 0.08, 5630.0)),
    },
    # Instructions on an emulated Neoverse N1, where float means fp16.
    "arm": {
        "pointwise": ((0.146, 0.28, 0.699, 0.0, 74300.0), (0.07, 1.16, 2.78, 0.117, 82800.0)),
        "3x3": ((0.0408, 3.93, 3.74, 1.6, 127000.0), (0.071, 8.14, 2.17, 0.156, 101000.0)),
        "window": ((0.156, 0.203, 0.406, 0.515, 82700.0), (0.0728, 3.0, 2.05, 0.112, 98600.0)),
        "stem": ((0.136, 0.611, 2.18, 0.822, 88700.0), (0.129, 10.6, 1.11, 0.0, 103000.0)),
        "depthwise": ((0.143, 0.372, 0.457, 6.83, 79800.0), (0.863, 0.017, 0.0, 26.3, 85500.0)),
        "grouped": ((0.0, 6.84, 6.84, 13.7, 147000.0), (0.0, 11.3, 11.3, 4.28, 348000.0)),
        "row": ((0.193, 13.0, 116.0, 0.193, 58200.0), (0.124, 12.5, 10.1, 0.124, 72000.0)),
        "product": ((0.421, 1.28, 1.6, 0.0111, 69100.0), (0.0943, 3.36, 5.26, 0.0, 72500.0)),
    },
}
CPUS = tuple(_RATES)
_SHIFT = {"x86": 0.25, "arm": 0.5}  # for each input, where a zero point needs a layer of its own
_SHIFT_SHARE = 0.2  # the most of a layer's gain that goes on that
_TIE = 0.05  # a smaller gain or loss is within the table's error
_LARGE = 1 << 16  # weights, from which a table or a product of one row is quantised for its size
_NARROW = 16  # a table's row pays 8 bytes for its scale


class Cost(NamedTuple):
    """Shares of the time that all sites take in float."""

    gain: float  # the mean over the devices; 0 if none gains, or one loses
    affords_shift: bool


def costs_of(sites: list[Site], sizes: Mapping[str, int], target: Target) -> dict[Site, Cost]:
    """`sizes` has a value for each open size. A GPU has no table, and gets what suits both CPUs."""
    devices = [target.device] if target.device in CPUS else CPUS
    work = {site: _work(site, sizes) for site in sites}
    times = {
        site: np.array([np.dot(_RATES[d][kind], counts) for d in devices]) for site, (kind, counts) in work.items()
    }
    whole = sum(time[:, 0] for time in times.values())
    all_weights, costs = sum(site.weights.size for site in sites), {}
    for site, (kind, (_, inputs, *_)) in work.items():
        in_float, in_int8 = times[site].T
        gains = np.where(in_int8 < (1 - _TIE) * in_float, in_float - in_int8, 0) * (not isinstance(site, Table))
        gain = float((gains / whole).mean()) if (in_int8 <= (1 + _TIE) * in_float).all() else 0.0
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
