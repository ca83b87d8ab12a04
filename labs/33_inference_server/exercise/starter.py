# cudalab exercise: lab33
"""A server answers eight requests and is then told to stop. It is right, but serves one at a time.

Rewrite `solve` as you like, to score at least 90%: the ideal time, 560 ms, over the time it takes.

- Keep `listen`, `parse`, `infer` and `reply` as they are. Each request is accepted by `listen`,
  and then goes through the other three in that order. Requests may overtake each other.
- One request is accepted at a time. Any number may be in `parse` or `reply`, on host threads.
- A running `infer` needs a whole workspace to itself, so at most 2 run at once.
- At most 6 requests are in flight: a request counts from when `listen` starts to accept it to the
  end of its `reply`.
- Never hold more than 10 MiB of device memory, or 7 KiB of pinned memory. A workspace is 4 MiB,
  and a request's tokens are 1 KiB.
- Stop cleanly. Before `solve` returns, answer every request that was accepted, join every thread
  that you started, and wait for all the work that you gave the GPU.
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
    replies = np.zeros(inputs["requests"].shape, np.int32)
    weights = gpuarray.to_gpu(inputs["weights"])

    for number, text in listen(inputs["requests"]):
        tokens = np.empty(TOKENS, np.int32)
        parse(text, tokens)
        on_device = cuda.mem_alloc(tokens.nbytes)
        workspace = cuda.mem_alloc(WORKSPACE_BYTES)
        cuda.memcpy_htod(on_device, tokens)
        infer(on_device, weights, workspace, block=BLOCK)
        cuda.memcpy_dtoh(tokens, on_device)
        workspace.free()
        on_device.free()
        reply(replies, number, tokens)
    return replies
