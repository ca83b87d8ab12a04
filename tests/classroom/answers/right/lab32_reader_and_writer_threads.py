# cudalab exercise: lab32
"""A reader and a writer thread around blocking copies."""

import queue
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
    free, filled, done = queue.Queue(), queue.Queue(), queue.Queue()
    for _ in range(3):
        free.put(np.empty(CHUNK, np.int32))

    def reader():
        for k in range(8):
            read(recording, k, chunk := free.get())
            filled.put(chunk)

    def writer():
        for k in range(8):
            write(smoothed, k, chunk := done.get())
            free.put(chunk)

    threads = [threading.Thread(target=each) for each in (reader, writer)]
    for thread in threads:
        thread.start()
    for _ in range(8):
        cuda.memcpy_htod(on_device, chunk := filled.get())
        smooth(on_device, average, grid=GRID, block=BLOCK)
        cuda.memcpy_dtoh(chunk, on_device)
        done.put(chunk)
    for thread in threads:
        thread.join()
    return smoothed
