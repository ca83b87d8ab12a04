// Times a kernel that works for 80 ms, and then the download of its result.
#include <cudalab/kit.h>
#include <stdio.h>
#include <time.h>

const int N = 256, KERNEL_MS = 80;

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    data[threadIdx.x] += amount;
}

double ms_between(timespec start, timespec end) {
    return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

int main() {
    // A kernel's first launch loads it (lab16). Load it now, so that this isn't timed.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, add);

    int numbers[N], *data;
    for (int i = 0; i < N; i++) numbers[i] = i;
    cudaMalloc(&data, sizeof(numbers));
    cudaMemcpy(data, numbers, sizeof(numbers), cudaMemcpyHostToDevice);

    timespec start, end;
    clock_gettime(CLOCK_MONOTONIC, &start);
    add<<<1, N>>>(data, 10, KERNEL_MS);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double kernel_ms = ms_between(start, end);

    clock_gettime(CLOCK_MONOTONIC, &start);
    cudaMemcpy(numbers, data, sizeof(numbers), cudaMemcpyDeviceToHost);
    clock_gettime(CLOCK_MONOTONIC, &end);
    double download_ms = ms_between(start, end);

    printf("kernel:   %5.1f ms\n", kernel_ms);
    printf("download: %5.1f ms\n", download_ms);
    kit::expect(kernel_ms > 0.9 * KERNEL_MS, "the kernel's time should be about 80 ms");
}
