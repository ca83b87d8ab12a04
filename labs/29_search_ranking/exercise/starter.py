# cudalab exercise: lab29
"""Score 32 documents against a query. Return the "scores", and in "score_ms" how long `score` ran.

Make both right. Measure `score` alone, to within 20 ms, with a clock on the host or with events.
Keep the three kernels, their durations and the assertion. `score` must stay on the engine's
stream, whose flags you can't change.
"""

import time

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

module = SourceModule(r"""
#include <assert.h>

// Stands in for the rest of a real kernel's work.
__device__ void work_for(unsigned long long ms) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ms * 1000000);
}

// One block for each document, and one thread for each of its words.
__global__ void count_terms(int *counts, const int *words, int terms) {
    int term = words[blockIdx.x * blockDim.x + threadIdx.x];
    assert(term < terms);
    atomicAdd(&counts[term], 1);
}

// The rarer a term is, the more it is worth.
__global__ void weigh_terms(int *weights, const int *counts, const int *query) {
    work_for(110);
    int term = threadIdx.x;
    weights[term] = query[term] * 10000 / (1 + counts[term]);
}

// How long this takes depends on the documents.
__global__ void score(int *scores, const int *words, int length, const int *weights) {
    work_for(30 + words[0] % 30);
    int sum = 0;
    for (int k = 0; k < length; k++) sum += weights[words[threadIdx.x * length + k]];
    scores[threadIdx.x] = sum;
}
""")
count_terms = module.get_function("count_terms")
weigh_terms = module.get_function("weigh_terms")
score = module.get_function("score")

ENGINE_STREAM_FLAGS = 1  # CU_STREAM_NON_BLOCKING


class Index:
    """The documents, as rows of term numbers, and what is known about each term."""

    def __init__(self, documents):
        self.documents, self.length = documents.shape
        self.terms = int(documents.max())
        self.words = gpuarray.to_gpu(documents)
        self.counts = gpuarray.to_gpu(np.zeros(self.terms, np.int32))
        self.weights = gpuarray.to_gpu(np.zeros(self.terms, np.int32))
        self.query = gpuarray.empty(self.terms, np.int32)

    def build(self):
        shape = {"grid": (self.documents, 1), "block": (self.length, 1, 1)}
        count_terms(self.counts, self.words, np.int32(self.terms), **shape)

    def prepare(self, query):
        # A term that is in no document can't affect a score.
        self.query.set(query[: self.terms])
        weigh_terms(self.weights, self.counts, self.query, block=(self.terms, 1, 1))


class Engine:
    """The part of the search service that ranks. It has a stream of its own."""

    def __init__(self, index):
        self.index = index
        self.stream = cuda.Stream(ENGINE_STREAM_FLAGS)
        self.scores = gpuarray.empty(index.documents, np.int32)

    def rank(self):
        """Returns the scores, and the kernel's time in milliseconds for the dashboard."""
        index = self.index
        arguments = index.words, np.int32(index.length), index.weights

        began = time.perf_counter()
        score(self.scores, *arguments, block=(index.documents, 1, 1), stream=self.stream)
        self.stream.synchronize()
        elapsed = time.perf_counter() - began

        return self.scores.get(), 1000 * elapsed


def solve(inputs):
    index = Index(inputs["documents"])
    engine = Engine(index)

    index.build()
    index.prepare(inputs["query"])
    scores, score_ms = engine.rank()

    return {"scores": scores, "score_ms": score_ms}
