# cudalab exercise: lab27
"""Value three desks' trades at today's rate, and return the firm's total in each of 32 sectors.

Make the answer right, with kernels running side by side at least 70% of the time. Keep the 60 ms
of each `value_trades` and the 40 ms of `fetch_rate`. The desks' kernels must be launched before
the fetch, and see the rate by more than luck. The host must queue `add_desks` without
waiting for them.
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

// The feed holds 0 until the market opens. One thread watches it for the whole block.
__device__ int opening_rate(const volatile int *feed) {
    __shared__ volatile int rate;
    if (threadIdx.x == 0) {
        while (*feed == 0) {
        }
        rate = *feed;
    }
    __syncthreads();
    return rate;
}

__global__ void value_trades(int *sectors, const int *amounts, const int *feed) {
    int rate = opening_rate(feed);
    work_for(60);
    atomicAdd(&sectors[threadIdx.x % 32], amounts[threadIdx.x] * rate);
}

__global__ void add_desks(int *sectors, const int *bonds, const int *shares, const int *swaps) {
    int i = threadIdx.x;
    sectors[i] += bonds[i] + shares[i] + swaps[i];
}
""")
value_trades = module.get_function("value_trades")
add_desks = module.get_function("add_desks")

SECTORS = 32


class Feed:
    """A number that the host can hand to kernels which are already running."""

    def __init__(self):
        self.cell = cuda.pagelocked_zeros(1, np.int32, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
        self.pointer = np.intp(self.cell.base.get_device_pointer())

    def publish(self, value):
        self.cell[0] = value


class Step:
    """One box in the report's flow chart: a kernel that adds into `sectors`, after its sources."""

    def __init__(self, kernel, threads, sources=()):
        self.kernel, self.block, self.sources = kernel, (threads, 1, 1), sources
        self.sectors = gpuarray.empty(SECTORS, np.int32)
        self.stream = cuda.Stream()
        self.done = cuda.Event(cuda.event_flags.DISABLE_TIMING)

    def start(self, *arguments):
        for source in self.sources:
            self.stream.wait_for_event(source.done)
        cuda.memset_d32_async(self.sectors.gpudata, 0, SECTORS, self.stream)
        earlier = [source.sectors for source in self.sources]
        self.kernel(self.sectors, *earlier, *arguments, block=self.block, stream=self.stream)
        self.done.record(self.stream)

    def result(self):
        self.done.synchronize()
        return self.sectors.get()


def fetch_rate(inputs):
    kit.host_work("fetch_rate", ms=40)
    return inputs["rate"][0]


def solve(inputs):
    books = [gpuarray.to_gpu(amounts) for amounts in inputs["trades"]]
    feed = Feed()
    desks = [Step(value_trades, book.size) for book in books]
    firm = Step(add_desks, SECTORS, sources=desks)

    # Everything is queued before the market opens, so that no time is lost when it does.
    for desk, book in zip(desks, books, strict=True):
        desk.start(book, feed.pointer)
    firm.start()
    feed.publish(fetch_rate(inputs))

    return firm.result()
