# cudalab exercise: lab32
"""Smooths a recording in eight chunks. The answer is right, but only one thing happens at a time.

Rewrite `solve` as you like, to score at least 90%: the ideal time, 440 ms, over the time it takes.

- Keep `read`, `smooth` and `write` as they are. Each chunk goes through all three, in that order.
- Each of the three handles one chunk at a time, from the first chunk to the last.
- At most 3 chunks are in flight: a chunk counts from the start of its `read` to the end of its
  `write`.
- Never hold more than 100 KiB of device memory, nor of pinned memory. A chunk is 16 KiB.
"""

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
    recording = inputs["recording"]
    smoothed = np.zeros_like(recording)
    average = gpuarray.to_gpu(inputs["baseline"])
    # Two slots: the host empties and refills one while the GPU has the other.
    chunks = cuda.pagelocked_empty((2, CHUNK), np.int32)
    on_device = [cuda.mem_alloc(chunk.nbytes) for chunk in chunks]
    streams = [cuda.Stream(), cuda.Stream()]
    computed = cuda.Event()

    def begin(k):
        slot = k % 2
        stream = streams[slot]
        read(recording, k, chunks[slot])
        cuda.memcpy_htod_async(on_device[slot], chunks[slot], stream)
        if k > 0:
            # The kernels share `average`, so they take turns. The copies needn't.
            stream.wait_for_event(computed)
        smooth(on_device[slot], average, grid=GRID, block=BLOCK, stream=stream)
        computed.record(stream)
        cuda.memcpy_dtoh_async(chunks[slot], on_device[slot], stream)

    def finish(k):
        streams[k % 2].synchronize()
        write(smoothed, k, chunks[k % 2])

    begin(0)
    for k in range(1, len(recording)):
        begin(k)
        finish(k - 1)
    finish(len(recording) - 1)
    return smoothed
