# cudalab exercise: lab32
"""One stream, three pinned slots and events."""

import threading

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

from cudalab import kit

module = SourceModule(r"""
__device__ void work_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

// `average` carries over from each chunk to the next.
__global__ void smooth(int *chunk, int *average) {
    work_for(50 * 1000000);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    average[i] = (3 * average[i] + chunk[i]) / 4;
    chunk[i] = average[i];
}
""")
smooth = module.get_function("smooth")

CHUNK = 4096
GRID, BLOCK = (CHUNK // 256, 1), (256, 1, 1)


def read(recording, k, chunk):
    kit.host_work("read", ms=20)
    chunk[:] = recording[k]


def write(smoothed, k, chunk):
    kit.host_work("write", ms=20)
    smoothed[k] = chunk


def solve(inputs):
    recording, smoothed = inputs["recording"], np.zeros_like(inputs["recording"])
    average, on_device = gpuarray.to_gpu(inputs["baseline"]), cuda.mem_alloc(4 * CHUNK)
    up, down = (cuda.pagelocked_empty((3, CHUNK), np.int32) for _ in range(2))
    stream, arrived = cuda.Stream(), [cuda.Event() for _ in up]
    for k in range(8 + 2):
        if k < 8:
            read(recording, k, up[k % 3])
            cuda.memcpy_htod_async(on_device, up[k % 3], stream)
            smooth(on_device, average, grid=GRID, block=BLOCK, stream=stream)
            cuda.memcpy_dtoh_async(down[k % 3], on_device, stream)
            arrived[k % 3].record(stream)
        if k >= 2:
            arrived[(k - 2) % 3].synchronize()
            write(smoothed, k - 2, down[(k - 2) % 3])
    return smoothed
