"""Telling PyTorch's files apart by their first bytes and their list of entries. Nothing is unpickled."""

import contextlib
import re
import sys
from enum import Enum
from pathlib import Path

from ..._errors import ModelError

_ZIP = b"PK\x03\x04"
_PICKLE = re.compile(rb"\x80[\x02-\x05]")  # no ONNX file starts so
_SAFETENSORS = re.compile(rb'.{4}\0{4}\{\s*["}]', re.DOTALL)  # the length of a header, and its JSON
_LONGEST_TEXT = 1 << 24
_SAVE = '  torch.export.save(torch.export.export(model.eval(), (example,)), "model.pt2")'
_CHECKPOINT = (
    "is a checkpoint, as torch.save writes: it holds weights, but not the model's code. Build the model in Python "
    "and call its load_state_dict or, if the whole model was pickled, get it from torch.load. Then convert "
    f"the file that this writes:\n{_SAVE}"
)
_WEIGHTS = (
    "is a safetensors file: it holds weights, but not the model's code. Build the model in Python, load them with "
    f"safetensors.torch.load_model(model, path) or from_pretrained, and convert the file that this writes:\n{_SAVE}"
)
_COMPILED = f"is a package of machine code from AOTInductor. Convert the file that this writes instead:\n{_SAVE}"


class Format(Enum):
    TORCHSCRIPT = "TorchScript"
    PROGRAM = "an exported program"


def format_of(path: Path) -> Format | None:
    """None for a file that is not PyTorch's. Raises for one that is, but holds no model."""
    try:
        if not path.is_file():  # a pipe can be read only once
            return None
        with path.open("rb") as file:
            start = file.read(32)
    except OSError:
        return None  # the ONNX reader says why
    if _SAFETENSORS.match(start):
        raise ModelError(f"{path} {_WEIGHTS}")
    if _PICKLE.match(start):
        raise ModelError(f"{path} {_CHECKPOINT}")
    return _format_of_archive(path) if start.startswith(_ZIP) else None


def _format_of_archive(path: Path) -> Format | None:
    import zipfile

    try:
        with zipfile.ZipFile(path) as archive:
            entries = {name.partition("/")[2] or name for name in archive.namelist()}
    except (zipfile.BadZipFile, NotImplementedError, ValueError) as error:
        raise ModelError(f"{path} is a zip archive, as PyTorch's files are, but it is truncated or damaged") from error
    if "constants.pkl" in entries:
        return Format.TORCHSCRIPT
    if entries & {"models/model.json", "serialized_exported_program.json"}:
        return Format.PROGRAM
    if "data.pkl" in entries:
        raise ModelError(f"{path} {_CHECKPOINT}")
    if any(name.startswith("data/aotinductor/") for name in entries):
        raise ModelError(f"{path} {_COMPILED}")
    return None


def extra_files(path: Path) -> dict[str, str]:
    """The texts that were saved beside a model, where exporters such as Ultralytics' keep the class names."""
    import zipfile

    texts = {}
    with zipfile.ZipFile(path) as archive:
        for entry in archive.infolist():
            folder, _, name = entry.filename.partition("/")[2].partition("/")
            if folder == "extra" and 0 < entry.file_size <= _LONGEST_TEXT:
                with contextlib.suppress(UnicodeDecodeError, zipfile.BadZipFile):
                    texts[name] = archive.read(entry).decode()
    return texts


def is_torch_model(model: object) -> bool:
    """Whoever holds one has imported torch."""
    torch = sys.modules.get("torch")
    return bool(torch and isinstance(model, torch.nn.Module | torch.jit.ScriptFunction | torch.export.ExportedProgram))
