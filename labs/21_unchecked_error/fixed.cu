// Adds 10 to each of 2,048 numbers, and then doubles them.
#include <cudalab/kit.h>
#include <stdio.h>
#include <stdlib.h>

#define CHECK(call) check((call), __LINE__)

void check(cudaError_t error, int line) {
    if (error == cudaSuccess) return;
    printf("line %d: %s\n", line, cudaGetErrorName(error));
    exit(1);
}

__global__ void add(int *data, int n, int amount) {
    kit::work_for(100);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] += amount;
}

__global__ void multiply(int *data, int n, int factor) {
    kit::work_for(50);
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < n) data[i] *= factor;
}

int main() {
    const int N = 2048;
    int numbers[N], *data;
    for (int i = 0; i < N; i++) numbers[i] = 1;
    CHECK(cudaMalloc(&data, sizeof numbers));
    CHECK(cudaMemcpy(data, numbers, sizeof numbers, cudaMemcpyHostToDevice));

    add<<<(N + 255) / 256, 256>>>(data, N, 10);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());
    multiply<<<(N + 255) / 256, 256>>>(data, N, 2);
    CHECK(cudaGetLastError());
    CHECK(cudaDeviceSynchronize());

    CHECK(cudaMemcpy(numbers, data, sizeof numbers, cudaMemcpyDeviceToHost));
    CHECK(cudaFree(data));
    printf("first %d, last %d\n", numbers[0], numbers[N - 1]);
    kit::expect(numbers[0] == 22 && numbers[N - 1] == 22, "both should be 22");
}
