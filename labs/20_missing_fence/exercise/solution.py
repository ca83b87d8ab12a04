# cudalab exercise: lab20
"""Each of eight blocks converts one month's takings to cents, and adds the running total that the
block before it has reached. The later totals come out too low.

Make them right, in a way that CUDA guarantees. Keep the one launch of eight blocks, and have
each block wait for the one before it.
"""

import numpy as np
import pycuda.autoinit
from pycuda import gpuarray
from pycuda.compiler import SourceModule

module = SourceModule(r"""
__device__ void work_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

__global__ void add_up(int *totals, volatile int *done) {
    int month = blockIdx.x;
    int cents = 100 * totals[month];
    if (cents != 0) work_for(20 * 1000);

    if (month > 0) {
        while (!done[month - 1]) {
        }
        __threadfence();
        cents += totals[month - 1];
    }
    totals[month] = cents;
    __threadfence();
    done[month] = 1;
}
""")
add_up = module.get_function("add_up")


def solve(inputs):
    totals = gpuarray.to_gpu(inputs["takings"])
    done = gpuarray.to_gpu(np.zeros(totals.size, np.int32))
    add_up(totals, done, grid=(totals.size, 1), block=(1, 1, 1))
    return totals.get()
