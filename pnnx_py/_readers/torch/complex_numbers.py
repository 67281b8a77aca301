"""Decompositions of operators on complex tensors, into operators on their real and imaginary parts.

Each makes its result with `torch.complex`, and the next takes that apart again, so none is left in the end.
"""

import math
from typing import Any

import torch
from torch.nn import functional as F

from .decompositions import Decomposition, Tensor, decomposes

ON_COMPLEX: dict[str, Decomposition] = {}  # for calls with a complex argument
# These do the same to both parts of their first argument.
PARTWISE = {
    f"aten::{name}"
    for name in (
        *(
            "clone",
            "contiguous",
            "detach",
            "expand",
            "flatten",
            "flip",
            "index_select",
            "mean",
            "narrow",
            "neg",
            "permute",
        ),
        *("reshape", "roll", "select", "slice", "squeeze", "sum", "t", "transpose", "unflatten", "unsqueeze", "view"),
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
