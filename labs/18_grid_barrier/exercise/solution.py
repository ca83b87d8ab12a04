# cudalab exercise: lab18
"""Find the lowest of many heights, then subtract it from each. It passed a small test, and hangs on this.

Make it end, on a GPU of any size. Keep both steps on the GPU, and the subtraction in the kernel `level`.
"""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

THREADS = 1024

module = SourceModule(r"""
__global__ void find_lowest(const int *heights, int *lowest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    atomicMin(lowest, heights[i]);
}
__global__ void level(int *heights, const int *lowest) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    heights[i] -= *lowest;
}
""")
find_lowest = module.get_function("find_lowest")
level = module.get_function("level")


def solve(inputs):
    heights = gpuarray.to_gpu(inputs["heights"])
    lowest = gpuarray.to_gpu(np.full(1, np.iinfo(np.int32).max, np.int32))
    shape = {"block": (THREADS, 1, 1), "grid": (len(heights) // THREADS, 1)}

    find_lowest(heights, lowest, **shape)
    level(heights, lowest, **shape)
    cuda.Context.synchronize()
    return heights.get()
