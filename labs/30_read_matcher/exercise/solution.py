# cudalab exercise: lab30
"""Match six batches of DNA reads against a probe. Return how many bases of each read agree with it.

Make the answer right, and keep the GPU busy during at least 60% of the unpacking. Keep the 60 ms
of each `compare` and the 15 ms of each `unpack`. Each batch must be unpacked, then uploaded from
pinned memory, and its kernels must be launched from a thread other than the main one.
"""

from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

from cudalab import kit

module = SourceModule(r"""
// Stands in for the rest of a real kernel's work.
__device__ void work_for(unsigned long long ms) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ms * 1000000);
}

// One thread for each base of each read.
__global__ void compare(int *agrees, const int *reads, const int *probe, int length) {
    work_for(60);
    agrees[threadIdx.x] = reads[threadIdx.x] == probe[threadIdx.x % length];
}

// One thread for each read.
__global__ void tally(int *matches, const int *agrees, int length) {
    int sum = 0;
    for (int k = 0; k < length; k++) sum += agrees[threadIdx.x * length + k];
    matches[threadIdx.x] = sum;
}
""")
compare = module.get_function("compare")
tally = module.get_function("tally")

READS, LENGTH = 16, 16
BATCH = (READS, LENGTH)


def unpack(packed):
    """A read comes as one number, with two bits for each base."""
    kit.host_work("unpack", ms=15)
    return packed[:, np.newaxis] >> 2 * np.arange(LENGTH) & 3


class Matcher:
    """Works in the background, so that the main thread is free for the user interface."""

    def __init__(self, probe, batches):
        self.context = pycuda.autoinit.context
        self.worker = ThreadPoolExecutor(max_workers=1)
        self.stream = cuda.Stream()
        self.probe = gpuarray.to_gpu(probe)
        self.staging = cuda.pagelocked_empty(BATCH, np.int32)
        self.uploaded = cuda.Event()
        self.reads = gpuarray.empty(BATCH, np.int32)
        self.agrees = gpuarray.empty(BATCH, np.int32)
        self.matches = gpuarray.empty(READS, np.int32)
        self.results = cuda.pagelocked_zeros((batches, READS), np.int32)

    def __enter__(self):
        return self

    def __exit__(self, *error):
        self.worker.shutdown()

    def start(self, batches):
        """Returns a future for the table of matches."""
        return self.worker.submit(self._in_context, batches)

    def _in_context(self, batches):
        self.context.push()
        try:
            return self._match_all(batches)
        finally:
            self.context.pop()

    def _match_all(self, batches):
        for number, packed in enumerate(batches):
            self._upload(unpack(packed))
            self._match()
            self.matches.get_async(self.stream, self.results[number])
        self.stream.synchronize()
        return self.results.copy()

    def _upload(self, bases):
        self.uploaded.synchronize()
        self.staging[:] = bases
        self.reads.set_async(self.staging, self.stream)
        self.uploaded.record(self.stream)

    def _match(self):
        agrees = self.agrees
        length, stream = np.int32(LENGTH), self.stream
        compare(agrees, self.reads, self.probe, length, block=(agrees.size, 1, 1), stream=stream)
        tally(self.matches, agrees, length, block=(READS, 1, 1), stream=stream)


def solve(inputs):
    with Matcher(inputs["probe"], len(inputs["batches"])) as matcher:
        return matcher.start(inputs["batches"]).result()
