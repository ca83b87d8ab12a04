// Uses two events to time a kernel that works for 80 ms.
#include <cudalab/kit.h>
#include <stdio.h>

const int N = 256, KERNEL_MS = 80;

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    data[threadIdx.x] += amount;
}

int main() {
    // A kernel's first launch loads it (lab16). Load it now, so that this isn't timed.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, add);

    int numbers[N], *data;
    for (int i = 0; i < N; i++) numbers[i] = i;
    cudaMalloc(&data, sizeof(numbers));
    cudaMemcpy(data, numbers, sizeof(numbers), cudaMemcpyHostToDevice);

    cudaStream_t compute, timing;
    cudaStreamCreate(&compute);
    cudaStreamCreate(&timing);
    cudaEvent_t start, end;
    cudaEventCreate(&start);
    cudaEventCreate(&end);

    cudaEventRecord(start, timing);
    add<<<1, N, 0, compute>>>(data, 10, KERNEL_MS);
    cudaEventRecord(end, timing);
    cudaEventSynchronize(end);
    float kernel_ms;
    cudaError_t error = cudaEventElapsedTime(&kernel_ms, start, end);

    cudaStreamSynchronize(compute);
    if (error != cudaSuccess) {
        fprintf(stderr, "cudaEventElapsedTime failed: %s\n", cudaGetErrorString(error));
        return 1;
    }
    printf("kernel: %5.1f ms\n", kernel_ms);
    kit::expect(kernel_ms > 0.9 * KERNEL_MS, "the kernel's time should be about 80 ms");
}
