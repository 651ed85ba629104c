"""maturin's build backend, with libtorch's place told to Cargo."""

import importlib.util
import os

from maturin import build_wheel, get_requires_for_build_wheel, prepare_metadata_for_build_wheel

__all__ = ["build_wheel", "get_requires_for_build_wheel", "prepare_metadata_for_build_wheel"]

found = importlib.util.find_spec("torch")
if found is None or found.origin is None:
    raise ImportError("PyTorch is not installed where the package is being built")
os.environ["LIBTORCH"] = os.path.dirname(found.origin)
