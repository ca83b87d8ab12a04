// A kernel counts until the host sends it a stop flag.
#include <cudalab/kit.h>
#include <stdio.h>

// Counts until it is told to stop.
__global__ void count(int *running, unsigned long long *ticks) {
    while (*running) {
        *ticks += 1;
    }
}

int main() {
    int *running, *zero, one = 1;
    unsigned long long *ticks, none = 0;
    cudaMalloc(&running, sizeof(int));
    cudaMemcpy(running, &one, sizeof(int), cudaMemcpyHostToDevice);
    cudaMalloc(&ticks, sizeof(*ticks));
    cudaMemcpy(ticks, &none, sizeof(*ticks), cudaMemcpyHostToDevice);
    cudaMallocHost(&zero, sizeof(int));
    *zero = 0;
    cudaStream_t work;
    cudaStreamCreate(&work);

    count<<<1, 1, 0, work>>>(running, ticks);
    kit::host_work("let it count", 80);

    cudaMemcpyAsync(running, zero, sizeof(int), cudaMemcpyHostToDevice, work);
    puts("stop flag sent");

    cudaStreamSynchronize(work);
    puts("the kernel stopped");
}
