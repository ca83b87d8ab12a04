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

import queue
import threading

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
    # All memory is allocated here and freed after the joins, since a free waits for every stream.
    slots = []
    for _ in range(4):
        tokens = cuda.pagelocked_empty(TOKENS, np.int32)
        slots.append((cuda.Stream(), tokens, cuda.mem_alloc(tokens.nbytes)))
    workspaces = queue.Queue()
    for _ in range(2):
        workspaces.put(cuda.mem_alloc(WORKSPACE_BYTES))
    # Six in flight: one with each worker, one in here, and the one that is being accepted.
    accepted = queue.Queue(maxsize=1)

    def answer(number, text, stream, tokens, on_device):
        parse(text, tokens)
        cuda.memcpy_htod_async(on_device, tokens, stream)
        workspace = workspaces.get()
        infer(on_device, weights, workspace, block=BLOCK, stream=stream)
        cuda.memcpy_dtoh_async(tokens, on_device, stream)
        stream.synchronize()
        workspaces.put(workspace)
        reply(replies, number, tokens)

    def serve(slot):
        pycuda.autoinit.context.push()
        try:
            while request := accepted.get():
                answer(*request, *slot)
        finally:
            cuda.Context.pop()

    workers = [threading.Thread(target=serve, args=(slot,)) for slot in slots]
    for worker in workers:
        worker.start()
    for request in listen(inputs["requests"]):
        accepted.put(request)
    # Each worker's None goes behind the requests, so none is dropped.
    for _ in workers:
        accepted.put(None)
    for worker in workers:
        worker.join()
    return replies
