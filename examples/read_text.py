"""Prints the text in a photo, with PP-OCR's detector and recogniser on ncnn.

    pip install ncnn pillow scipy
    python examples/read_text.py det.onnx rec.onnx photo.jpg

The models are PP-OCRv4's, as ONNX. Each is converted once, with open sizes, and called through its usage script.
"""

import argparse
import functools
import runpy
import sys
import tempfile
from pathlib import Path

import numpy as np
from PIL import Image, ImageOps
from scipy import ndimage

import pnnx_py

SIDE = 960  # the longer side of what the detector sees
STRIDE = 32  # the detector's; its script refuses sizes that do not fit
LINE_HEIGHT = 48
IS_TEXT, IS_LINE, IS_READABLE = 0.3, 0.6, 0.5  # the least probability of a pixel, of a region and of its characters
GROWTH = 1.6  # the detector marks only the core of a line


def converted(path, shape):
    """A function from an RGB image to the model's output, and the model's metadata."""
    conversion = pnnx_py.convert(path, input_shapes={"x": shape}, mean=127.5, std=127.5, swap_rb=True)
    with tempfile.TemporaryDirectory() as folder:
        script = runpy.run_path(str(conversion.save(folder)[-1]))  # an app would keep the files, and import it
        run = functools.partial(script["run"], script["load"]())
    return lambda image: run(np.asarray(image).transpose(2, 0, 1)[None])[0][0], conversion.manifest["metadata"]


def find_lines(detect, photo):
    """The corners of each line of text, anticlockwise from its top left."""
    size = [max(1, round(side * SIDE / max(photo.size) / STRIDE)) * STRIDE for side in photo.size]
    [probability] = detect(photo.resize(size))
    regions, _ = ndimage.label(probability > IS_TEXT)
    for rows, columns in ndimage.value_indices(regions, ignore_value=0).values():
        if min(np.ptp(rows), np.ptp(columns)) >= 2 and probability[rows, columns].mean() > IS_LINE:
            yield box_around((np.stack([columns, rows], axis=1) + 0.5) * photo.size / size)


def box_around(points):
    """Along the points' main direction, if they clearly have one."""
    variances, directions = np.linalg.eigh(np.cov(points.T))
    x, y = directions[:, 1] if variances[1] > 4 * variances[0] else (1, 0)
    axes = np.array([[x, y], [-y, x]]) * (1 if x + y > 0 else -1)  # text runs to the right, or down
    low, high = (points @ axes.T).min(axis=0), (points @ axes.T).max(axis=0)
    margin = GROWTH * np.prod(high - low) / (2 * np.sum(high - low))
    (left, top), (right, bottom) = low - margin, high + margin
    return np.array([[left, top], [left, bottom], [right, bottom], [right, top]]) @ axes


def read_line(recognise, alphabet, photo, corners):
    height, width = np.linalg.norm(corners[[1, 3]] - corners[0], axis=1)
    line = photo.transform((round(width) + 1, round(height) + 1), Image.QUAD, corners.ravel(), Image.BICUBIC)
    probabilities = recognise(line.resize((max(LINE_HEIGHT, round(LINE_HEIGHT * width / height)), LINE_HEIGHT)))
    characters = ["", *alphabet, " "]
    if len(characters) != probabilities.shape[1]:
        sys.exit(f"the recogniser knows {probabilities.shape[1] - 2} characters; give their list with --alphabet")
    best = probabilities.argmax(axis=1)
    kept = (best != 0) & (np.diff(best, prepend=0) != 0)  # CTC: blanks and repeats are dropped
    is_readable = kept.any() and probabilities.max(axis=1)[kept].mean() > IS_READABLE
    return "".join(characters[n] for n in best[kept]).strip() if is_readable else ""


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    for name in ("detector", "recogniser", "photo"):
        parser.add_argument(name, type=Path)
    parser.add_argument("--alphabet", type=Path, help="one character a line, if the recogniser's metadata has none")
    arguments = parser.parse_args()

    photo = ImageOps.exif_transpose(Image.open(arguments.photo)).convert("RGB")
    detect, _ = converted(arguments.detector, [1, 3, "h", "w"])
    recognise, metadata = converted(arguments.recogniser, [1, 3, LINE_HEIGHT, "w"])
    alphabet = arguments.alphabet.read_text("utf-8-sig") if arguments.alphabet else metadata.get("character", "")
    for corners in sorted(find_lines(detect, photo), key=lambda corners: corners[0, 1]):
        if text := read_line(recognise, alphabet.splitlines(), photo, corners):
            print(text)


if __name__ == "__main__":
    try:
        main()
    except (pnnx_py.PnnxError, OSError) as error:
        sys.exit(str(error))
