# cudalab exercise: lab33
"""An executor, a semaphore, and a queue of device slots."""

import queue
import threading
from concurrent.futures import ThreadPoolExecutor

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

// Replaces a request's tokens with their scores.
__global__ void infer(int *tokens, const int *weights, int *workspace) {
    int i = threadIdx.x, next = (i + 1) % 256;
    workspace[i * 4096] = tokens[i] * weights[i];
    work_for(100 * 1000000);
    __syncthreads();
    tokens[i] = workspace[i * 4096] + workspace[next * 4096];
}
""")
infer = module.get_function("infer")

TOKENS = 256
BLOCK = (TOKENS, 1, 1)
WORKSPACE_BYTES = 4 << 20


def listen(requests):
    """Accepts a request each time you ask for one. It ends when the server is told to stop."""
    for number, text in enumerate(requests):
        kit.host_work("accept", ms=30)
        yield number, text


def parse(text, tokens):
    kit.host_work("parse", ms=50)
    tokens[:] = text - ord(" ")


def reply(replies, number, scores):
    kit.host_work("reply", ms=50)
    replies[number] = scores


def solve(inputs):
    replies, weights = np.zeros((8, TOKENS), np.int32), gpuarray.to_gpu(inputs["weights"])
    lanes, room = queue.Queue(), threading.Semaphore(5)
    for _ in range(2):
        lanes.put(
            (
                cuda.Stream(),
                cuda.pagelocked_empty(TOKENS, np.int32),
                cuda.mem_alloc(1024),
                cuda.mem_alloc(WORKSPACE_BYTES),
            )
        )

    def handle(number, text):
        parse(text, tokens := np.empty(TOKENS, np.int32))
        stream, staging, on_device, workspace = lane = lanes.get()
        pycuda.autoinit.context.push()
        staging[:] = tokens
        cuda.memcpy_htod_async(on_device, staging, stream)
        infer(on_device, weights, workspace, block=BLOCK, stream=stream)
        cuda.memcpy_dtoh_async(staging, on_device, stream)
        stream.synchronize()
        tokens[:] = staging
        cuda.Context.pop()
        lanes.put(lane)
        reply(replies, number, tokens)
        room.release()

    with ThreadPoolExecutor(6) as workers:
        for request in listen(inputs["requests"]):
            workers.submit(handle, *request)
            room.acquire()
    return replies
