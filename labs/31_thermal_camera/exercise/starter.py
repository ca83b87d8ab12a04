# cudalab exercise: lab31
"""Calibrate a thermal camera, then correct and smooth four scan lines. Return the finished lines.

Make the answer right, and keep the GPU busy during at least 50% of the host's work. It must end on
a GPU of any size, however little of that is free. The GPU must do all of the calibration, and the
kernel that writes the gains must be called `make_gains`. Keep the 20 ms of each `correct`, the
70 ms of each `smooth`, the 15 ms of each `capture`, and a callback that delivers each line.
"""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule
from pycuda.tools import DeviceMemoryPool

from cudalab import kit

module = SourceModule(r"""
// Stands in for the rest of a real kernel's work.
__device__ void work_for(unsigned long long ms) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ms * 1000000);
}

struct Totals {
    int brightest, blocks;
};

// `flat` is a picture of an evenly warm wall. A gain, in 256ths, lifts its pixel to the brightest.
__global__ void make_gains(int *gains, const int *flat, Totals *totals) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicMax(&totals->brightest, flat[i]);
    __syncthreads();
    if (threadIdx.x == 0) {
        __threadfence();
        atomicAdd(&totals->blocks, 1);
        while (*(volatile int *)&totals->blocks < gridDim.x) __nanosleep(200);
        __threadfence();
    }
    __syncthreads();
    gains[i] = 256 * totals->brightest / flat[i];
}

__global__ void correct(int *even, const int *raw, const int *gains) {
    work_for(20);
    even[threadIdx.x] = raw[threadIdx.x] * gains[threadIdx.x] / 256;
}

__global__ void smooth(int *line, const int *even) {
    work_for(70);
    int i = threadIdx.x, last = blockDim.x - 1;
    line[i] = (even[max(i - 1, 0)] + 2 * even[i] + even[min(i + 1, last)]) / 4;
}
""")
make_gains = module.get_function("make_gains")
correct = module.get_function("correct")
smooth = module.get_function("smooth")

HEIGHT, WIDTH = 512, 640
LINE = (WIDTH, 1, 1)
THREADS = 1024


def calibrate(flat_field):
    flat = gpuarray.to_gpu(flat_field)
    gains = gpuarray.empty_like(flat)
    totals = gpuarray.to_gpu(np.zeros(2, np.int32))
    shape = {"grid": (HEIGHT * WIDTH // THREADS, 1), "block": (THREADS, 1, 1)}
    make_gains(gains, flat, totals, **shape)
    cuda.Context.synchronize()
    return gains


class Pipeline:
    """Two stages, each on its own stream, so that a line is corrected while another is smoothed."""

    def __init__(self, gains, count, deliver):
        self.gains, self.deliver = gains, deliver
        self.front, self.back = cuda.Stream(), cuda.Stream()
        self.pool = DeviceMemoryPool()
        self.line = gpuarray.empty(WIDTH, np.int32)
        self.finished = cuda.pagelocked_zeros((count, WIDTH), np.int32)

    def push(self, number, row, pixels):
        raw = gpuarray.to_gpu_async(pixels, stream=self.front)
        even = gpuarray.empty(WIDTH, np.int32, allocator=self.pool.allocate)
        correct(even, raw, self.gains[row], block=LINE, stream=self.front)

        self.back.wait_for_event(cuda.Event().record(self.front))
        smooth(self.line, even, block=LINE, stream=self.back)
        self.line.get_async(self.back, self.finished[number])
        kit.add_callback(self.back, self.deliver, number, self.finished[number])

    def drain(self):
        self.back.synchronize()


def capture(inputs, number):
    """Returns the next line from the camera, and the row of the sensor that it came from."""
    kit.host_work("capture", ms=15)
    return int(inputs["rows"][number]), inputs["lines"][number]


def solve(inputs):
    count = len(inputs["lines"])
    picture = np.zeros((count, WIDTH), np.int32)

    def deliver(number, line):
        picture[number] = line

    pipeline = Pipeline(calibrate(inputs["flat"]), count, deliver)
    for number in range(count):
        pipeline.push(number, *capture(inputs, number))
    pipeline.drain()

    return picture
