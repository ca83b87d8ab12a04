// A gate holds a stream back while the host queues its work, so that the steps run back to back.
#include <cudalab/kit.h>
#include <stdio.h>

const int STEPS = 2000;

// Holds back everything behind it on its stream until the host opens it.
__global__ void gate(volatile int *closed) {
    while (*closed) {
    }
}

// One small step of a long computation, `us` microseconds long.
__global__ void step(int *steps_done, int us) {
    if (us) kit::work_for(us / 1000.0);
    *steps_done += 1;
}

int main() {
    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, gate);
    cudaFuncGetAttributes(&attributes, step);

    int *closed, *closed_on_device, *steps_done, done = 0;
    cudaHostAlloc(&closed, sizeof(int), cudaHostAllocMapped);
    cudaHostGetDevicePointer(&closed_on_device, closed, 0);
    cudaMalloc(&steps_done, sizeof(int));
    cudaMemcpy(steps_done, &done, sizeof(int), cudaMemcpyHostToDevice);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    *closed = 1;
    gate<<<1, 1, 0, stream>>>(closed_on_device);
    kit::host_work("get ready", 80);

    for (int k = 0; k < STEPS; k++) {
        if (k % 250 == 0) printf("%d steps queued\n", k);
        step<<<1, 1, 0, stream>>>(steps_done, 0);
    }
    *closed = 0;

    cudaStreamSynchronize(stream);
    cudaMemcpy(&done, steps_done, sizeof(int), cudaMemcpyDeviceToHost);
    kit::expect(done == STEPS, "every step should have run");
    puts("all steps done");
}
