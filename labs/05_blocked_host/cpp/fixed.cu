// The host prepares each batch while the GPU works on the one before.
#include <cudalab/kit.h>
#include <stdio.h>
#include <stdlib.h>

const int BATCHES = 8, N = 1 << 16, BYTES = N * sizeof(int);

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < N; i += gridDim.x * blockDim.x) data[i] += amount;
}

int main() {
    int grid;
    cudaDeviceGetAttribute(&grid, cudaDevAttrMultiProcessorCount, 0);

    int *inputs, *outputs, *data;
    cudaMallocHost(&inputs, BATCHES * BYTES);
    cudaMallocHost(&outputs, BATCHES * BYTES);
    cudaMalloc(&data, BYTES);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    int gpu_was_busy = 0;

    for (int k = 0; k < BATCHES; k++) {
        int *input = inputs + k * N, *output = outputs + k * N;
        kit::host_work("prepare", 25);
        for (int i = 0; i < N; i++) input[i] = k;
        gpu_was_busy += cudaStreamQuery(stream) == cudaErrorNotReady;

        cudaMemcpyAsync(data, input, BYTES, cudaMemcpyHostToDevice, stream);
        add<<<grid, 128, 0, stream>>>(data, 10, 30);
        cudaMemcpyAsync(output, data, BYTES, cudaMemcpyDeviceToHost, stream);
    }

    while (cudaStreamQuery(stream) == cudaErrorNotReady) {
        kit::host_work("other work", 5);
    }

    int wrong = 0;
    for (int i = 0; i < BATCHES * N; i++) wrong += outputs[i] != inputs[i] + 10;
    kit::expect(wrong == 0, "each output should be its input plus 10");
    printf("%d of %d batches were prepared while the GPU was busy\n", gpu_was_busy, BATCHES);
}
