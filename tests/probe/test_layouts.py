"""The probe declares CUDA's types itself; these tests hold them against NVIDIA's headers.

GRIDWRIGHT_CUDA_HEADERS names other include folders than the toolkit's, with colons between them.
"""

import os
import re
import subprocess
from pathlib import Path

import pytest

HERE = Path(__file__).resolve().parent
PROBE = HERE.parent.parent / "probe"
TOOLKIT = "/usr/local/cuda/include:/usr/local/cuda/extras/CUPTI/include"
FOLDERS = [Path(folder) for folder in os.environ.get("GRIDWRIGHT_CUDA_HEADERS", TOOLKIT).split(":")]


def header(name):
    for folder in FOLDERS:
        if (folder / name).is_file():
            return (folder / name).read_text(errors="replace")
    pytest.skip(f"needs NVIDIA's {name}")


def test_types_and_constants():
    header("nvtx3/nvToolsExt.h")
    activity = header("cupti_activity.h")
    options = [f"-I{folder}" for folder in [PROBE, *FOLDERS]]
    for record in ("Kernel", "Memcpy", "MemcpyPtoP", "Memset", "API", "Synchronization"):
        versions = re.findall(rf"}} CUpti_Activity{record}(\d*);", activity)
        newest = max(versions, key=lambda version: int(version or 1))
        options.append(f"-D{record.upper()}=CUpti_Activity{record}{newest}")
    command = ["c++", "-std=c++17", "-fsyntax-only", *options, HERE / "layouts.cpp"]
    done = subprocess.run(command, capture_output=True, text=True)
    assert done.returncode == 0, done.stderr


def test_each_hook_has_the_parameters_of_its_version():
    typedefs = re.findall(r"PFN_(\w+)\)\(([^)]*)\)", header("cudaTypedefs.h"))
    theirs = {
        name: len(re.findall(r"\w,|\w$", "" if text == "void" else text)) for name, text in typedefs
    }
    newest = int(re.search(r"define CUDA_VERSION (\d+)", header("cuda.h"))[1])

    command = ["c++", "-E", "-P", "-x", "c++", PROBE / "cuda/entries.def"]
    table = subprocess.check_output(command, text=True)
    entries = re.findall(r"ENTRY\((\w+), (\w+), (\d+),[^(]*\([^)]*\),\s*\(([^)]*)\)", table)
    assert len(entries) == table.count("ENTRY(")
    for symbol, name, version, arguments in entries:
        suffix = symbol[-5:] if symbol.endswith(("_ptsz", "_ptds")) else ""
        typedef = f"{name}_v{version}{suffix}"
        # The headers leave out versions that are too new, and drop some old ones.
        if typedef in theirs or 12000 <= int(version) <= newest:
            assert len(arguments.split()) == theirs[typedef], symbol
