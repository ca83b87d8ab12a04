"""One kernel hands four results to another while both run, and counts them in a flag."""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

module = SourceModule(r"""
__device__ void work_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

__global__ void produce(int *results, volatile int *ready) {
    work_for(100 * 1000000);
    for (int k = 0; k < 4; k++) {
        work_for(200 * 1000);
        results[k] = 10 + k;
        __threadfence();
        *ready = k + 1;
    }
}

__global__ void consume(int *results, volatile int *ready, int *seen) {
    for (int k = 0; k < 4; k++) {
        while (*ready <= k) {
        }
        __threadfence();
        seen[k] = results[k];
    }
}
""")
produce = module.get_function("produce")
consume = module.get_function("consume")

results = gpuarray.to_gpu(np.zeros(4, np.int32))
seen = gpuarray.to_gpu(np.zeros(4, np.int32))
ready = gpuarray.to_gpu(np.zeros(1, np.int32))
producer, consumer = cuda.Stream(), cuda.Stream()

produce(results, ready, block=(1, 1, 1), stream=producer)
consume(results, ready, seen, block=(1, 1, 1), stream=consumer)
cuda.Context.synchronize()

print("results:", results.get())
print("seen:   ", seen.get())
assert list(seen.get()) == [10, 11, 12, 13], "seen should be 10 11 12 13"
