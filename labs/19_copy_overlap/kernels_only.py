"""Twelve frames of 4K video are uploaded, brightened and downloaded."""

import time

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

from cudalab import kit

FRAMES, PIXELS, THREADS = 12, 3840 * 2160, 1024

module = SourceModule(kit.kernel_source("brighten.cu"))
brighten = module.get_function("brighten")
# As many blocks as the GPU holds at once.
gpu = pycuda.autoinit.device
grid = (gpu.multiprocessor_count * (gpu.max_threads_per_multiprocessor // THREADS), 1)

clip = cuda.pagelocked_empty((FRAMES, PIXELS), np.int32)
frames = gpuarray.empty(clip.shape, np.int32)
clip[:, :THREADS] = np.arange(THREADS)


def upload(first, count, stream):
    cuda.memcpy_htod_async(frames[first].gpudata, clip[first : first + count], stream)


def compute(first, count, stream):
    sizes = np.int32(count), np.int32(PIXELS)
    brighten(frames[first], *sizes, block=(THREADS, 1, 1), grid=grid, stream=stream)


def download(first, count, stream):
    cuda.memcpy_dtoh_async(clip[first : first + count], frames[first].gpudata, stream)


streams = [cuda.Stream() for _ in range(3)]
start = time.perf_counter()
upload(0, FRAMES, streams[0])
streams[0].synchronize()
for k in range(FRAMES):
    compute(k, 1, streams[k % 3])
cuda.Context.synchronize()
download(0, FRAMES, streams[0])
cuda.Context.synchronize()

print(f"{FRAMES} frames took {(time.perf_counter() - start) * 1000:.0f} ms")
assert (clip[:, :THREADS] == np.arange(THREADS) + 10).all(), "each frame should be 10 brighter"
