// Two streams take batches through the GPU, and the host post-processes each result.
#include <cudalab/kit.h>
#include <stdio.h>
#include <string.h>

const int BATCHES = 8, N = 1 << 16, BYTES = N * sizeof(int);
int *batches[BATCHES], totals[BATCHES];

__global__ void add(int *data, int amount, int ms) {
    kit::work_for(ms);
    int first = blockIdx.x * blockDim.x + threadIdx.x;
    for (int i = first; i < N; i += gridDim.x * blockDim.x) data[i] += amount;
}

void post_process(int k) {
    kit::host_work("post-process", 18);
    for (int i = 0; i < N; i++) totals[k] += batches[k][i];
}

int main() {
    // Half of the multiprocessors, so that two kernels fit side by side on any card.
    int multiprocessors;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    int grid = (multiprocessors + 1) / 2;

    for (int k = 0; k < BATCHES; k++) {
        cudaMallocHost(&batches[k], BYTES);
        memset(batches[k], 0, BYTES);
    }
    cudaStream_t streams[2];
    int *buffers[2];
    for (int s = 0; s < 2; s++) {
        cudaStreamCreate(&streams[s]);
        cudaMalloc(&buffers[s], BYTES);
    }

    for (int k = 0; k < BATCHES; k++) {
        cudaStream_t stream = streams[k % 2];
        int *data = buffers[k % 2];
        cudaMemcpyAsync(data, batches[k], BYTES, cudaMemcpyHostToDevice, stream);
        add<<<grid, 128, 0, stream>>>(data, k, 40);
        cudaMemcpyAsync(batches[k], data, BYTES, cudaMemcpyDeviceToHost, stream);
        cudaStreamSynchronize(stream);
        post_process(k);
    }

    cudaDeviceSynchronize();
    for (int k = 0; k < BATCHES; k++) kit::expect(totals[k] == k * N, "a batch's total is wrong");
    printf("%d batches done\n", BATCHES);
}
