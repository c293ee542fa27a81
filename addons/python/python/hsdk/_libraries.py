"""Lets the native module find NVIDIA's libraries where pip has put them."""

import ctypes
import importlib.util
from contextlib import suppress
from functools import cache
from pathlib import Path


@cache
def load_from_pip(library: str) -> None:
    """Once a library has been loaded, it is found by its name. If none is, the native module says where it has looked."""
    package = importlib.util.find_spec("nvidia")
    for folder in (package and package.submodule_search_locations) or []:
        for file in (it for part in ("", "-builtins") for it in Path(folder).glob(f"*/lib/lib{library}{part}.so.*")):
            with suppress(OSError):
                ctypes.CDLL(str(file))
