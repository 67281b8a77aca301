"""Compiling programs against the ncnn that is installed under `NCNN_INSTALL`."""

import math
import os
import subprocess
from pathlib import Path

import numpy as np
import pytest

# As strict as an app may be. ncnn's builds for phones turn off exceptions and RTTI.
_FLAGS = ["-std=c++11", "-fno-exceptions", "-fno-rtti", "-Wall", "-Wextra", "-Wshadow", "-pedantic", "-Werror"]


def compile_cpp(source, *arguments):
    prefix = Path(os.environ.get("NCNN_INSTALL") or pytest.skip("NCNN_INSTALL names no installed ncnn"))
    libraries = [word for lib in prefix.glob("lib*") for word in (f"-L{lib}", f"-Wl,-rpath,{lib}")]
    command = [os.environ.get("CXX", "c++"), *_FLAGS, "-isystem", prefix / "include" / "ncnn", source, *arguments]
    _output_of([*command, *([] if "-fsyntax-only" in arguments else [*libraries, "-lncnn", "-fopenmp"])])


def run_cpp(source, folder, *arguments):
    """The lines that the program prints. It finds its headers in the folder, and runs there."""
    compile_cpp(source, f"-I{folder}", "-o", program := folder / "program")
    return _output_of([program, *arguments], cwd=folder).splitlines()


def results_of(source, folder):
    """By label, for a program that uses `app/printing.hpp`."""
    return dict(line.split(": ", 1) for line in run_cpp(source, folder))


def tensor(result):
    shape, values = result.split("|")
    return np.array(values.split(), np.float32).reshape([int(size) for size in shape.split()])


def counting(*shape):
    return (np.arange(math.prod(shape)) * 7 % 23).reshape(shape).astype(np.float32)


def _output_of(command, **options):
    done = subprocess.run(command, capture_output=True, encoding="utf-8", timeout=600, **options)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
