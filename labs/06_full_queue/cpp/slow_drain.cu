// The host queues steps faster than the GPU can run them.
#include <cudalab/kit.h>
#include <stdio.h>
#include <time.h>

const int STEPS = 2000;

// One small step of a long computation, `us` microseconds long.
__global__ void step(int *steps_done, int us) {
    if (us) kit::work_for(us / 1000.0);
    *steps_done += 1;
}

int main() {
    // A kernel's first launch loads it (lab16). Load it now, so that this isn't timed.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, step);

    int *steps_done, done = 0;
    cudaMalloc(&steps_done, sizeof(int));
    cudaMemcpy(steps_done, &done, sizeof(int), cudaMemcpyHostToDevice);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    for (int first = 0; first < STEPS; first += 400) {
        timespec start, end;
        clock_gettime(CLOCK_MONOTONIC, &start);
        for (int k = 0; k < 400; k++) {
            step<<<1, 1, 0, stream>>>(steps_done, 200);
        }
        clock_gettime(CLOCK_MONOTONIC, &end);
        double us = (end.tv_sec - start.tv_sec) * 1e6 + (end.tv_nsec - start.tv_nsec) / 1e3;
        printf("launches %d to %d: %.0f us each\n", first, first + 399, us / 400);
    }

    cudaStreamSynchronize(stream);
    cudaMemcpy(&done, steps_done, sizeof(int), cudaMemcpyDeviceToHost);
    kit::expect(done == STEPS, "every step should have run");
    puts("all steps done");
}
