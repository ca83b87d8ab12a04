"""Builds a CUDA C++ program for the simulator: PTX for its kernels, and a library for its host code."""

from pathlib import Path

# The folder of <cudalab/kit.h> and <cudalab/exercise.h>, which any program may include on either backend.
KIT = Path(__file__).with_name("kit")
