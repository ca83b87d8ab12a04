// The GPU adds 10 to some numbers, and the host prints the first four.
#include <cudalab/kit.h>
#include <stdio.h>
#include <string.h>

const int N = 256, BYTES = N * sizeof(int), KERNEL_MS = 60;

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    data[threadIdx.x] += amount;
}

int main() {
    // Pinned (page-locked) arrays, which the GPU can copy to and from by itself.
    int *numbers, *result, *data;
    cudaMallocHost(&numbers, BYTES);
    cudaMallocHost(&result, BYTES);
    cudaMalloc(&data, BYTES);
    for (int i = 0; i < N; i++) numbers[i] = i;
    memset(result, 0, BYTES);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    cudaMemcpyAsync(data, numbers, BYTES, cudaMemcpyHostToDevice, stream);
    add<<<1, N, 0, stream>>>(data, 10, KERNEL_MS);
    cudaMemcpyAsync(result, data, BYTES, cudaMemcpyDeviceToHost, stream);

    int first[4] = {result[0], result[1], result[2], result[3]};
    printf("result: [%d, %d, %d, %d]\n", first[0], first[1], first[2], first[3]);

    cudaDeviceSynchronize();
    for (int i = 0; i < 4; i++) {
        kit::expect(first[i] == i + 10, "the result should start 10 11 12 13");
    }
}
