// One stream adds 10 to some numbers; another downloads them, doubles them and downloads again.
#include <cudalab/kit.h>
#include <stdio.h>

const int N = 256, BYTES = N * sizeof(int);

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    data[threadIdx.x] += amount;
}

__global__ void multiply(int *data, int factor, int ms) {
    kit::work_for(ms);
    data[threadIdx.x] *= factor;
}

int main() {
    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, add);
    cudaFuncGetAttributes(&attributes, multiply);

    int *numbers, *added, *doubled, *data;
    cudaMallocHost(&numbers, BYTES);
    cudaMallocHost(&added, BYTES);
    cudaMallocHost(&doubled, BYTES);
    cudaMalloc(&data, BYTES);
    for (int i = 0; i < N; i++) numbers[i] = i;

    cudaStream_t producer, consumer;
    cudaStreamCreate(&producer);
    cudaStreamCreate(&consumer);
    cudaEvent_t ready;
    cudaEventCreate(&ready);

    cudaMemcpyAsync(data, numbers, BYTES, cudaMemcpyHostToDevice, producer);
    add<<<1, N, 0, producer>>>(data, 10, 60);
    cudaStreamWaitEvent(consumer, ready);
    cudaEventRecord(ready, producer);

    cudaMemcpyAsync(added, data, BYTES, cudaMemcpyDeviceToHost, consumer);
    multiply<<<1, N, 0, consumer>>>(data, 2, 30);
    cudaMemcpyAsync(doubled, data, BYTES, cudaMemcpyDeviceToHost, consumer);
    cudaDeviceSynchronize();

    printf("added:   [%d %d %d %d]\n", added[0], added[1], added[2], added[3]);
    printf("doubled: [%d %d %d %d]\n", doubled[0], doubled[1], doubled[2], doubled[3]);
    for (int i = 0; i < N; i++) {
        kit::expect(added[i] == i + 10, "added should start 10 11 12 13");
        kit::expect(doubled[i] == (i + 10) * 2, "doubled should start 20 22 24 26");
    }
}
