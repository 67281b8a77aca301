"""Photos as samples: upright, with the input's channels, and at a size that the model takes."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np

from ..._errors import OptionError, listing
from ..._ir.schema import FLOAT, Array
from ..runtimes import require
from .open_sizes import broken

LONGEST_SIDE = 640  # where the model leaves it open; a camera's size would take gigabytes
_MODES = {1: "L", 3: "RGB", 4: "RGBA"}


class PhotoInput:
    """An input of the manifest, seen as a picture."""

    def __init__(self, entry: Mapping[str, Any], manifest: Mapping[str, Any]) -> None:
        self._shape = entry["shape"]
        self._assumes, self._valid_sizes = manifest.get("assumes", ()), (manifest.get("sample_sizes") or [{}])[0]
        self._takes_pixels = "pixels" in entry or entry["dtype"] != "float32"
        self._channel_axis = channel_axis(entry)
        if len(self._shape) not in (2, 3, 4) or (len(self._shape) == 4 and self._channel_axis is None):
            raise OptionError(f"{listing([entry['name']])} has the shape {self._shape}, which holds no photo")
        self._sides = [self._shape[axis] for axis in range(len(self._shape)) if axis != self._channel_axis][-2:]

    def __str__(self) -> str:
        height, width = self._sides
        if isinstance(height, int) and isinstance(width, int):
            size = f"stretched to {width}×{height}"
        else:
            size = f"resized in proportion, to a size that the model takes and {LONGEST_SIDE} pixels or so at most"
        if self._takes_pixels:
            return f"{size}, as pixels from 0 to 255"
        return f"{size}, and divided by 255; if the model wants other numbers than 0 to 1, give --mean and --std"

    def read(self, path: Path) -> Array:
        channels = 1 if self._channel_axis is None else self._shape[self._channel_axis]
        photo = _opened(path, max(side if isinstance(side, int) else LONGEST_SIDE for side in self._sides))
        sizes = self._sizes_for(photo.height, photo.width)
        height, width = (sizes.get(side, side) for side in self._sides)
        photo = photo.convert(_MODES.get(channels, "RGB")).resize((width, height), _pillow("Image").Resampling.BILINEAR)
        pixels = np.asarray(photo, FLOAT)
        if self._channel_axis is not None:
            pixels = np.moveaxis(np.atleast_3d(pixels), -1, self._channel_axis - len(self._shape))
        batch = [sizes.get(dim, dim) for dim in self._shape[: -pixels.ndim]]
        return np.broadcast_to(pixels if self._takes_pixels else pixels / 255, (*batch, *pixels.shape))

    def _sizes_for(self, height: int, width: int) -> dict[Any, int]:
        """Starts from sizes that meet the assumptions, and moves each as near to its aim as they allow."""
        scales = [side / length for side, length in zip(self._sides, (height, width)) if isinstance(side, int)]
        scale = min(scales, default=min(1, LONGEST_SIDE / max(height, width)))
        aims = dict.fromkeys(self._shape, 1.0) | dict(zip(self._sides, (height * scale, width * scale)))
        sizes = dict(self._valid_sizes)
        for dims in (self._sides, *([dim] for dim in self._shape)):  # first together, for models that take squares
            if names := [dim for dim in dims if isinstance(dim, str)]:
                nearest = sorted(range(1, 4 * LONGEST_SIDE), key=lambda size: abs(size - aims[names[0]]))
                trials = (sizes | dict.fromkeys(names, size) for size in nearest)
                sizes = next((trial for trial in trials if not broken(self._assumes, trial)), sizes)
        return sizes


def channel_axis(entry: Mapping[str, Any]) -> int | None:
    """Channels come just before the rows or after the columns. Colour is likelier than grey, and grey than open."""
    shape, counts = entry["shape"], [len(entry["pixels"]["mean"])] if "pixels" in entry else [3, 4, 1]
    axes = [len(shape) - 3, len(shape) - 1] if len(shape) >= 3 else []
    found = [axis for channels in counts for axis in axes if shape[axis] == channels]
    return next(iter(found), 1 if len(shape) == 4 and isinstance(shape[1], str) else None)


def normalised(entry: Mapping[str, Any], pixels: Array) -> Array:
    """What the model itself takes, where the converted files take pixels."""
    recipe, axis = entry["pixels"], channel_axis(entry) or 0
    values = (np.moveaxis(pixels, axis, -1) - np.asarray(recipe["mean"], FLOAT)) / np.asarray(recipe["std"], FLOAT)
    if recipe.get("swap_rb"):
        values[..., [0, 2]] = values[..., [2, 0]]
    return np.asarray(np.moveaxis(values, -1, axis))


def _opened(path: Path, side: int) -> Any:
    """Upright, in RGBA. A JPEG is decoded at a fraction of its size, as long as that leaves twice `side` pixels."""
    image = _pillow("Image")
    try:
        with image.open(path) as photo:
            photo.draft(None, (2 * side, 2 * side))
            upright = _pillow("ImageOps").exif_transpose(photo)
            if upright.mode.startswith("I"):  # 16 bits, which Pillow would clip
                upright = image.fromarray((np.asarray(upright) >> 8).astype(np.uint8))
            return upright.convert("RGBA")
    except image.UnidentifiedImageError:
        raise OptionError(f"cannot read {path}: it is no photo that Pillow knows") from None
    except (OSError, ValueError, SyntaxError, image.DecompressionBombError) as error:
        raise OptionError(f"cannot read {path}: {getattr(error, 'strerror', None) or error}") from error


def _pillow(module: str) -> Any:
    return require(f"PIL.{module}")
