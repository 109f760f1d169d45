"""Headless OpenGL, on machines with or without a system copy of it."""

import ctypes
import os
import sys
from importlib import import_module
from pathlib import Path


def select_gl() -> None:
    """Default to EGL, from the interpreter's own environment if that has it."""
    # Mesa's software renderer spends less CPU on these small scenes without its thread pool.
    os.environ.setdefault("LP_NUM_THREADS", "0")
    if os.environ.setdefault("MUJOCO_GL", "egl") != "egl":
        return
    egl, gl = (Path(sys.base_prefix, "lib", name) for name in ("libEGL.so.1", "libOpenGL.so.0"))
    if egl.exists() and gl.exists():
        # Left alone, PyOpenGL prefers a system's unversioned libEGL.so and mixes the two copies.
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
        platform = import_module("OpenGL.platform").PLATFORM
        platform.EGL, platform.GL = (ctypes.CDLL(str(p), ctypes.RTLD_GLOBAL) for p in (egl, gl))
