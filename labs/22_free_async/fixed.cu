// Three batches are uploaded on one stream, and multiplied by 10 on another.
#include <cudalab/kit.h>
#include <stdint.h>
#include <stdio.h>

const int BATCHES = 3, N = 256;

__global__ void times_ten(int *out, const int *batch) {
    kit::work_for(60);
    out[threadIdx.x] = 10 * batch[threadIdx.x];
}

// Has the pool keep freed blocks, and not give them back to the system at each sync.
void keep_freed_blocks() {
    cudaMemPool_t pool;
    uint64_t everything = UINT64_MAX;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything);
}

int main() {
    keep_freed_blocks();
    const size_t bytes = N * sizeof(int);
    int *numbers, *out, results[BATCHES][N];
    cudaMallocHost(&numbers, BATCHES * bytes);
    cudaMalloc(&out, BATCHES * bytes);
    for (int i = 0; i < BATCHES * N; i++) numbers[i] = 1 + i / N;

    cudaStream_t uploads, work;
    cudaStreamCreate(&uploads);
    cudaStreamCreate(&work);
    cudaEvent_t uploaded;
    cudaEventCreate(&uploaded);

    for (int k = 0; k < BATCHES; k++) {
        int *batch;
        cudaMallocAsync(&batch, bytes, uploads);
        cudaMemcpyAsync(batch, numbers + k * N, bytes, cudaMemcpyHostToDevice, uploads);
        cudaEventRecord(uploaded, uploads);
        cudaStreamWaitEvent(work, uploaded);
        times_ten<<<1, N, 0, work>>>(out + k * N, batch);
        cudaFreeAsync(batch, work);
    }

    cudaStreamSynchronize(work);
    cudaMemcpy(results, out, sizeof results, cudaMemcpyDeviceToHost);
    printf("%d %d %d\n", results[0][0], results[1][0], results[2][0]);
    for (int k = 0; k < BATCHES; k++) {
        kit::expect(results[k][0] == 10 * (k + 1), "the results should be 10 20 30");
    }
}
