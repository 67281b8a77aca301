"""Decompositions of operators on complex tensors, into operators on their real and imaginary parts.

Each makes its result with `torch.complex`, and the next takes that apart again, so none is left in the end.
"""

import functools
import math
from typing import Any

import torch
from torch.nn import functional as F

from .decompositions import Decomposition, Ints, Tensor, along, decomposes

ON_COMPLEX: dict[str, Decomposition] = {}  # for calls with a complex argument
# These do the same to both parts of their first argument.
PARTWISE = {
    f"aten::{name}"
    for name in (
        *("clone", "contiguous", "detach", "expand", "fft_fftshift", "fft_ifftshift", "flatten", "flip"),
        *("index_select", "mean", "narrow", "neg", "permute", "reshape", "resolve_conj", "roll", "select", "slice"),
        *("squeeze", "sum", "t", "transpose", "unflatten", "unsqueeze", "view"),
    )
}


def _is_complex(x: Any) -> bool:
    return isinstance(x, complex) or (isinstance(x, torch.Tensor) and x.is_complex())


def _parts(x: Any) -> tuple[Any, Any]:
    return (x.real, x.imag) if _is_complex(x) else (x, 0.0)


def _if_complex(*names: str) -> Decomposition:
    def register(function: Decomposition) -> Decomposition:
        ON_COMPLEX.update({f"aten::{name}": function for name in names})
        return function

    return register


decomposes("view_as_complex")(lambda x: torch.complex(x[..., 0], x[..., 1]))
decomposes("polar")(lambda length, angle: torch.complex(length * angle.cos(), length * angle.sin()))
_if_complex("view_as_real")(lambda z: torch.stack([z.real, z.imag], -1))
_if_complex("abs")(lambda z: (z.real * z.real + z.imag * z.imag).sqrt())
_if_complex("angle")(lambda z: torch.atan2(z.imag, z.real))
_if_complex("conj", "conj_physical")(lambda z: torch.complex(z.real, -z.imag))
_if_complex("exp")(lambda z: torch.polar(z.real.exp(), z.imag))


@_if_complex("add")
def _add(a: Any, b: Any, alpha: float) -> Tensor:
    (ar, ai), (br, bi) = _parts(a), _parts(b)
    real = ar + br * alpha
    return torch.complex(real, (ai + bi * alpha).expand_as(real))


_if_complex("sub")(lambda a, b, alpha: _add(a, b, -alpha))


@_if_complex("mul", "mul_")
def _multiply(a: Any, b: Any) -> Tensor:
    (ar, ai), (br, bi) = _parts(a), _parts(b)
    if not _is_complex(a) or not _is_complex(b):
        return torch.complex(ar * br, ai * br if _is_complex(a) else ar * bi)
    return torch.complex(ar * br - ai * bi, ar * bi + ai * br)


@_if_complex("div", "div_")
def _divide(a: Any, b: Any) -> Tensor:
    if _is_complex(b):
        a, b = _multiply(a, b.conj()), b.real * b.real + b.imag * b.imag
    return torch.complex(a.real / b, a.imag / b)


def _waves(bins: int, n: int) -> tuple[Tensor, Tensor]:
    """The cosines and sines of a transform of length n, as `[bins, 1, n]`."""
    angles = (torch.arange(bins)[:, None, None] * torch.arange(n) % n).float() * (2 * math.pi / n)
    return angles.cos(), angles.sin()


def _fourier(x: Tensor, n: Any, dim: int, norm: str | None, *, inverse: bool, halved: str = "") -> Tensor:
    """A product with a matrix. The "input" or the "output" may be `halved`: the other is real, so it is symmetric."""
    parts = [part.float().transpose(dim, -1) for part in ((x.real, x.imag) if x.is_complex() else (x,))]
    if n is None or (isinstance(n, int) and n == -1):
        n = 2 * (parts[0].size(-1) - 1) if halved == "input" else parts[0].size(-1)
    else:
        parts = [part[..., : n // 2 + 1 if halved == "input" else n] for part in parts]
    places, bins = torch.arange(parts[0].size(-1))[:, None], torch.arange(n // 2 + 1 if halved == "output" else n)
    n = torch.ones(1, dtype=torch.int64) * n  # an exporter takes no open size as a modulus
    angles = (places * bins % n).float() * (2 * math.pi) / n
    weights = 1.0 + (places * 2 % n != 0).float() if halved == "input" else torch.ones(1)
    if norm == "ortho":
        weights = weights / n.float().sqrt()
    elif inverse != (norm == "forward"):
        weights = weights / n
    cosines, sines = angles.cos() * weights, angles.sin() * (weights if inverse else -weights)

    def product(*matrices: Tensor) -> Tensor:
        return functools.reduce(torch.add, map(torch.matmul, parts, matrices)).transpose(dim, -1)

    real = product(cosines, -sines)
    return real if halved == "input" else torch.complex(real, product(sines, cosines))


def _fourier_n(
    inverse: bool, halved: str, usual: Any, x: Tensor, sizes: Any = None, dims: Any = None, norm: Any = None
) -> Tensor:
    """The last of the axes is the halved one."""
    dims = dims or usual or range(-len(sizes) if sizes else -x.dim(), 0)
    *others, last = ((n, dim, "") for n, dim in zip(sizes or [None] * len(dims), dims))
    last = (*last[:2], halved)
    for n, dim, half in [*others, last] if halved == "input" else [last, *others]:
        x = _fourier(x, n, dim, norm, inverse=inverse, halved=half)
    return x


def _fourier_1(inverse: bool, halved: str, x: Tensor, n: Any = None, dim: int = -1, norm: Any = None) -> Tensor:
    return _fourier(x, n, dim, norm, inverse=inverse, halved=halved)


_TRANSFORMS = {
    "fft": (False, ""), "rfft": (False, "output"), "hfft": (False, "input"),
    "ifft": (True, ""), "ihfft": (True, "output"), "irfft": (True, "input"),
}  # fmt: skip
for _name, _kind in _TRANSFORMS.items():
    decomposes(f"fft_{_name}", programs=True)(functools.partial(_fourier_1, *_kind))
    decomposes(f"fft_{_name}2", programs=True)(functools.partial(_fourier_n, *_kind, [-2, -1]))
    decomposes(f"fft_{_name}n", programs=True)(functools.partial(_fourier_n, *_kind, None))


def _shift(odd: int, x: Tensor, dims: Ints | None = None) -> Any:
    if x.is_complex():
        return NotImplemented
    for dim in dims or range(x.dim()):
        middle = (x.size(dim) + odd) // 2
        x = torch.cat([along(x, dim, middle, None), along(x, dim, None, middle)], dim)
    return x


decomposes("fft_fftshift", programs=True)(functools.partial(_shift, 1))
decomposes("fft_ifftshift", programs=True)(functools.partial(_shift, 0))


def _centred(window: Tensor, length: int | None, n: int) -> Tensor:
    length = length or n
    return F.pad(torch.ones(length) if window is None else window, ((n - length) // 2, (n - length + 1) // 2))


@decomposes("stft", programs=True)
def _stft(
    x: Tensor,
    n: int,
    hop: int | None = None,
    length: int | None = None,
    window: Tensor = None,
    normalized: bool = False,
    onesided: Any = None,
    return_complex: bool | None = None,
    align_to_window: bool | None = None,
    *rest: Any,
) -> Any:
    """Each part of each bin is a filter that slides over the signal, which `torch.stft` has padded already."""
    if rest or isinstance(onesided, str) or align_to_window or _is_complex(x) or _is_complex(window):
        return NotImplemented
    bins = n if onesided is False else n // 2 + 1
    cosines, sines = _waves(bins, n)
    filters = torch.cat([cosines, -sines]) * (_centred(window, length, n) * (n**-0.5 if normalized else 1))
    frames = F.conv1d(x.reshape(-1, 1, x.size(-1)), filters, stride=hop or n // 4)
    real, imaginary = (frames if x.dim() == 2 else frames[0]).split(bins, -2)
    return torch.complex(real, imaginary) if return_complex else torch.stack([real, imaginary], -1)


@decomposes("istft", programs=True)
def _istft(
    z: Tensor,
    n: int,
    hop: int | None = None,
    window_length: int | None = None,
    window: Tensor = None,
    center: bool = True,
    normalized: bool = False,
    _onesided: bool | None = None,
    length: Any = None,
    return_complex: bool = False,
) -> Any:
    """Windowed frames are added where they overlap, and divided by the sum of the squared windows there."""
    if _is_complex(window):
        return NotImplemented
    bins, window = n if return_complex else n // 2 + 1, _centred(window, window_length, n)
    # Of a real signal's bins, all but the first and the one at n/2 stand for their mirror images too.
    counts = torch.ones(bins) if return_complex else 1.0 + (torch.arange(bins) * 2 % n != 0).float()
    cosines, sines = (wave * counts[:, None, None] * window / (n**0.5 if normalized else n) for wave in _waves(bins, n))
    frames = torch.cat([z.real[..., :bins, :], z.imag[..., :bins, :]], -2).reshape(-1, 2 * bins, z.real.size(-1))

    def overlapped(frames: Tensor, filters: Tensor) -> Tensor:
        signal = F.conv_transpose1d(frames, filters, stride=hop or n // 4)[:, 0]
        start = n // 2 * center
        return signal[:, start : -start or None] if length is None else signal[:, start : start + length]

    envelope = overlapped(torch.ones_like(frames[:1, :1]), (window * window)[None, None])
    parts = []
    for filters in ([cosines, -sines], [sines, cosines])[: 1 + return_complex]:
        signal = overlapped(frames, torch.cat(filters)) / envelope
        signal = signal if length is None else F.pad(signal, (0, length - signal.size(1)))
        parts.append(signal if z.dim() == 3 else signal[0])
    return torch.complex(*parts) if return_complex else parts[0]
