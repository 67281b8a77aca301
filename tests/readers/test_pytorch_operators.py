"""Operators that one of PyTorch's exporters lacks or gets wrong, by both exporters and with an open size."""

import io

import pytest
from support.checks import assert_computes

import pnnx_py

torch = pytest.importorskip("torch")
pytest.importorskip("onnxscript")
nn, F = torch.nn, torch.nn.functional
pytestmark = pytest.mark.filterwarnings("ignore")


class Call(nn.Module):
    def __init__(self, function, make_layer):
        super().__init__()
        torch.manual_seed(0)
        self.function, self.layers = function, nn.ModuleList([make_layer()] if make_layer else [])

    def forward(self, x):
        return tuple(self.function(x, *self.layers))


def write_to_views(x):
    y = x * 2
    y[:, :4].clamp_(0, 1)
    y[:, 7] = x[:, 0]
    return [y]


def with_states(x, lstm):
    y, (h, c) = lstm(x)
    return y, h, c


def write_at_no_index(x):
    y = x * 2
    y[torch.tensor([], dtype=torch.int64)] = 7.0
    return [y]


def bits(x):
    n = (x * 50).int()
    return [n & 5, n | 6, n ^ n.flip(1), n << 2, n >> 3, (x > 0) & (x < 1)]


def spectral_filter(x):
    spectrum = torch.fft.rfft2(x, norm="ortho")
    return [torch.fft.irfft2(spectrum * spectrum.abs(), x.shape[-2:], norm="ortho")]


def transforms(x):
    fft = torch.fft
    spectra = [fft.fft(x, 9), fft.ifftn(x, [4, 20], [2, 1]), fft.ihfft(x, dim=1, norm="forward"), fft.fft2(fft.fft(x))]
    return [*map(torch.view_as_real, (z.resolve_conj() for z in spectra)), fft.hfftn(x, dim=[2, 1]), fft.fftshift(x)]


# The results, the input's shape, and a layer with weights.
CASES = {
    "adaptive pooling": (
        lambda x: [F.adaptive_avg_pool2d(x, (5, 7)), F.adaptive_max_pool2d(x, (3, 20))],
        [1, 16, "n", 11],
        None,
    ),
    "adaptive pooling in 1 and 3 dimensions": (
        lambda x: [F.adaptive_avg_pool3d(x, (2, 5, 3)), F.adaptive_max_pool1d(x.flatten(2), 7)],
        [1, 16, 3, "n", 4],
        None,
    ),
    "adaptive pooling with indices": (
        lambda x: [*F.adaptive_max_pool2d(x.floor(), (3, 4), True), *F.adaptive_max_pool1d(x[:, 0], 5, True)],
        ["n", 16, 7, 11],
        None,
    ),
    "a divisor for the average": (
        lambda x: [F.avg_pool2d(x, (3, 2), 2, 1, ceil, divisor_override=5) for ceil in (False, True)],
        [1, 16, "n", 9],
        None,
    ),
    "exact nearest upsampling": (
        lambda x: [F.interpolate(x, *how, mode="nearest-exact") for how in ([(7, 20)], [None, 2], [None, (2, 1.7)])],
        [1, 16, "n", 9],
        None,
    ),
    "sizes from a scale": (
        lambda x: [F.interpolate(y, scale_factor=1.5, recompute_scale_factor=True) for y in (x, x[..., 0], x[None])],
        [1, 16, "n", 9],
        None,
    ),
    "instance norm without weights": (
        lambda x, norm: [F.instance_norm(x), norm(x)],
        [1, 16, "n", 9],
        lambda: nn.InstanceNorm2d(16, track_running_stats=True),
    ),
    "default strides": (
        lambda x: [F.avg_pool2d(x, 3), F.max_pool2d(x, 2), F.avg_pool1d(x[0], 2)],
        [1, 16, "n", 9],
        None,
    ),
    "same padding with dilation": (
        lambda x, conv: [conv(x)],
        [1, 16, "n", 9],
        lambda: nn.Conv2d(16, 16, (4, 3), padding="same", dilation=(3, 2)),
    ),
    "RMS norm": (lambda x, norm: [norm(x), F.rms_norm(x, [4, 16], eps=0.1)], [1, "n", 4, 16], lambda: nn.RMSNorm(16)),
    "hyperbolic functions": (
        lambda x: [x.sinh(), x.cosh(), x.asinh(), (x.abs() + 1.1).acosh(), (x.tanh() * 0.9).atanh()],
        [1, 16, "n"],
        None,
    ),
    "slice_scatter": (
        lambda x: [x.slice_scatter(x[:, :3] * 2, 1, 5, 8), x.slice_scatter(x[:, :8] + 1, 1, step=2)],
        [1, 16, "n"],
        None,
    ),
    "writes to views": (write_to_views, [1, 16, "n"], None),
    "a write at no index": (write_at_no_index, [16, "n"], None),
    "bits of signed integers": (bits, [1, 16, "n"], None),
    "products and factorials": (lambda x: [x.cumprod(1), x.cumprod(-1), (x * 4).lgamma(), +x], [1, 16, "n"], None),
    "a filter on the spectrum": (spectral_filter, [1, 16, "n", 10], None),
    "Fourier transforms": (transforms, [1, 16, "n"], None),
    "STFT": (
        lambda x: [torch.stft(x, 8, 2, 6, torch.hann_window(6), normalized=True, return_complex=True).abs()],
        [1, "n"],
        None,
    ),
    "attention's fast path": (
        lambda x, attention: attention(x, x, x),
        [1, "n", 32],
        lambda: nn.MultiheadAttention(32, 4, batch_first=True),
    ),
    "an encoder layer's fast path": (
        lambda x, layer: [layer(x)],
        [1, "n", 32],
        lambda: nn.TransformerEncoderLayer(32, 4, 48, batch_first=True),
    ),
    "grouped-query attention": (
        lambda x: [F.scaled_dot_product_attention(x, x[:, :2], x[:, 2:4], is_causal=True, enable_gqa=True)],
        [1, 6, "n", 16],
        None,
    ),
    "LSTM with projections": (with_states, ["n", 1, 16], lambda: nn.LSTM(16, 24, 2, bidirectional=True, proj_size=8)),
    "LSTM": (with_states, [1, "n", 16], lambda: nn.LSTM(16, 24, batch_first=True)),
    "GRU": (lambda x, gru: gru(x), ["n", 1, 16], lambda: nn.GRU(16, 24, 2, bidirectional=True)),
}


def saved_trace(model, x):
    """A file has lost the types and shapes that a fresh trace has. Without gradients, attention takes its fast path."""
    with torch.no_grad():
        torch.jit.save(torch.jit.trace(model, x, check_trace=False), file := io.BytesIO())
    return torch.jit.load(io.BytesIO(file.getvalue()))


@pytest.mark.parametrize("route", ["TorchScript", "module"])
@pytest.mark.parametrize("name", CASES)
def test_operator(name, route):
    function, shape, make_layer = CASES[name]
    model = Call(function, make_layer).eval()
    examples = [torch.randn([size if dim == "n" else dim for dim in shape]) for size in (13, 22)]
    source = saved_trace(model, examples[0]) if route == "TorchScript" else model
    conversion = pnnx_py.convert(source, example_inputs=examples[0], input_shapes={"x": shape})
    for x in examples:
        assert_computes(conversion, [x.numpy()], [y.detach() for y in model(x)])
