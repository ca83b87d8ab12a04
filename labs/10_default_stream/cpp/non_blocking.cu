// Two independent jobs, each with a stream of its own: upload, add 10, double, download.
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

void queue_job(int *job, int *data, cudaStream_t stream) {
    cudaMemcpyAsync(data, job, BYTES, cudaMemcpyHostToDevice, stream);
    add<<<1, N, 0, stream>>>(data, 10, 80);
    multiply<<<1, N>>>(data, 2, 20);
    cudaMemcpyAsync(job, data, BYTES, cudaMemcpyDeviceToHost, stream);
}

int main() {
    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, add);
    cudaFuncGetAttributes(&attributes, multiply);

    int *jobs[2], *buffers[2];
    for (int k = 0; k < 2; k++) {
        cudaMallocHost(&jobs[k], BYTES);
        cudaMalloc(&buffers[k], BYTES);
        for (int i = 0; i < N; i++) jobs[k][i] = i;
    }
    cudaStream_t left, right;
    cudaStreamCreateWithFlags(&left, cudaStreamNonBlocking);
    cudaStreamCreateWithFlags(&right, cudaStreamNonBlocking);

    queue_job(jobs[0], buffers[0], left);
    queue_job(jobs[1], buffers[1], right);

    cudaDeviceSynchronize();
    printf("left:  [%d %d %d %d]\n", jobs[0][0], jobs[0][1], jobs[0][2], jobs[0][3]);
    printf("right: [%d %d %d %d]\n", jobs[1][0], jobs[1][1], jobs[1][2], jobs[1][3]);
    for (int *job : jobs) {
        for (int i = 0; i < N; i++) {
            kit::expect(job[i] == (i + 10) * 2, "both jobs should start 20 22 24 26");
        }
    }
}
