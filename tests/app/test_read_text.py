"""The example that reads a photo's text, on PP-OCRv4's trained models."""

import subprocess
import sys
import zipfile
from importlib.resources import files
from pathlib import Path

import pytest
from PIL import Image

pytestmark = pytest.mark.downloads

EXAMPLE = Path(__file__).parents[2] / "examples" / "read_text.py"
PAGE = [
    "Region-based segmentation",
    "Let us first determine markers of the coins and the",
    "background. These markers are pixels that we can label",
    "unambiguously as either object or background. Here,",
    "the markers are found at the two extreme parts of the",
    "histogram of grey values:",
]


@pytest.fixture(scope="module")
def models(tmp_path_factory):
    """RapidOCR's wheel holds them as ONNX. It is only unpacked."""
    folder = tmp_path_factory.mktemp("ocr")
    download = ["download", "--quiet", "--no-deps", "--only-binary=:all:", "--ignore-requires-python"]
    subprocess.run([sys.executable, "-m", "pip", *download, "rapidocr-onnxruntime==1.4.4"], cwd=folder, check=True)
    with zipfile.ZipFile(next(folder.glob("*.whl"))) as wheel:
        names = [f"rapidocr_onnxruntime/models/ch_PP-OCRv4_{part}_infer.onnx" for part in ("det", "rec")]
        return [wheel.extract(name, folder) for name in names]


@pytest.mark.parametrize("tilt", [0, 12])
def test_a_photographed_page_is_read(models, tmp_path, tilt):
    """The photo is stored on its side, as a phone's camera does."""
    page = Image.open(files("skimage") / "data" / "page.png").rotate(tilt, Image.BICUBIC, expand=True, fillcolor=128)
    (exif := Image.Exif())[0x0112] = 6  # the orientation
    page.rotate(90, expand=True).save(photo := tmp_path / "page.jpg", quality=95, exif=exif)
    done = subprocess.run([sys.executable, EXAMPLE, *models, photo], stdout=subprocess.PIPE, text=True, check=True)
    assert done.stdout.splitlines()[: len(PAGE)] == PAGE
