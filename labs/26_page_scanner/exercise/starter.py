# cudalab exercise: lab26
"""The GPU cleans six scanned pages, and the host archives each. Return the ink on every line.

Make the answer right, and keep the GPU busy during at least 60% of the archiving. Keep the 40 ms
of each `clean` and the 25 ms of each `archive`, and archive a page only once it has been cleaned.
"""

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

// What the scanner sees when there is no ink.
__global__ void average_blanks(int *paper, const int *blanks, int count) {
    int sum = 0;
    for (int k = 0; k < count; k++) sum += blanks[k * blockDim.x + threadIdx.x];
    paper[threadIdx.x] = sum / count;
}

__global__ void clean(int *ink, const int *scan, const int *paper) {
    work_for(40);
    ink[threadIdx.x] = max(paper[threadIdx.x] - scan[threadIdx.x], 0);
}
""")
average_blanks = module.get_function("average_blanks")
clean = module.get_function("clean")

LINES, COLUMNS = 16, 16
PAGE = (LINES, COLUMNS)
BLOCK = (LINES * COLUMNS, 1, 1)
SLOTS = 2


class Cleaner:
    """Takes scans with `submit`, and hands them back without their background with `result`."""

    def __init__(self, blanks, pages):
        self.stream = cuda.Stream()
        self.slots = cuda.pagelocked_empty((SLOTS, *PAGE), np.int32)
        self.copied = [cuda.Event() for _ in range(SLOTS)]
        self.pages = np.zeros((pages, *PAGE), np.int32)

        self.scan = gpuarray.empty(PAGE, np.int32)
        self.ink = gpuarray.empty(PAGE, np.int32)
        self.paper = gpuarray.empty(PAGE, np.int32)
        self.blanks = gpuarray.to_gpu(blanks)
        average_blanks(self.paper, self.blanks, np.int32(len(blanks)), block=BLOCK)

    def submit(self, number, scan):
        slot = number % SLOTS
        self.copied[slot].synchronize()
        self.slots[slot] = scan
        self.scan.set_async(self.slots[slot], self.stream)
        self.copied[slot].record(self.stream)
        clean(self.ink, self.scan, self.paper, block=BLOCK, stream=self.stream)
        self.ink.get_async(self.stream, self.pages[number])

    def result(self, number):
        self.copied[number % SLOTS].synchronize()
        return self.pages[number]


def archive(page):
    """Compress and store a page. Returns the entry for the index."""
    ink_per_line = page.sum(axis=1)
    kit.host_work("archive", ms=25)
    return ink_per_line


def solve(inputs):
    scans = inputs["scans"]
    cleaner = Cleaner(inputs["blanks"], len(scans))
    index = []

    # The GPU stays one page ahead of the host.
    cleaner.submit(0, scans[0])
    for number in range(len(scans)):
        if number + 1 < len(scans):
            cleaner.submit(number + 1, scans[number + 1])
        index.append(archive(cleaner.result(number)))

    return np.array(index)
