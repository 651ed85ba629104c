"""Compiles a folder of CUDA sources as the CUDA device does, and prints each kernel's registers, spills and time."""

import argparse
import json
import re
import time
from pathlib import Path
from typing import Any

from cuda.bindings import nvrtc

OPTIONS = [b"--gpu-architecture=sm_90", b"--fmad=false", b"--ptxas-options=-v"]
FIGURES = {"registers": r"Used (\d+) registers", "stack": r"(\d+) bytes stack", "spilled": r"(\d+) bytes spill stores"}


def measure(path: Path) -> dict[str, Any]:
    source = path.read_bytes()
    _, program = nvrtc.nvrtcCreateProgram(source, b"stage.cu", 0, [], [])
    started = time.perf_counter()
    (status,) = nvrtc.nvrtcCompileProgram(program, len(OPTIONS), OPTIONS)
    seconds = time.perf_counter() - started
    log = bytearray(nvrtc.nvrtcGetProgramLogSize(program)[1])
    nvrtc.nvrtcGetProgramLog(program, log)
    nvrtc.nvrtcDestroyProgram(program)
    found = {name: re.search(pattern, log.decode()) for name, pattern in FIGURES.items()}
    figures = {name: int(match[1]) for name, match in found.items() if match}
    if status != nvrtc.nvrtcResult.NVRTC_SUCCESS or len(figures) < len(FIGURES):
        raise RuntimeError(f"{path}: {log.decode()}")
    name = re.sub("_+", " ", path.stem.removeprefix("rollcage_").rpartition("-")[0])
    return {"name": name, "lines": source.count(b"\n"), "seconds": seconds, **figures}


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("folder", type=Path, help="what ROLLCAGE_CUDA_SOURCE was set to")
    print(json.dumps({"kernels": [measure(path) for path in sorted(parser.parse_args().folder.glob("*.cu"))]}))
