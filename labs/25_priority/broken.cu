// A request arrives while the GPU is training a model, and should be answered at once.
#include <cudalab/kit.h>
#include <time.h>

const int THREADS = 1024;

// Stands in for real work: each block takes `pieces` pieces of 10 ms.
__global__ void train(int pieces) {
    for (int piece = 0; piece < pieces; piece++) {
        if (threadIdx.x == 0) kit::work_for(10);
        __syncthreads();
    }
}

__global__ void respond(int *reply) {
    kit::work_for(2);
    reply[threadIdx.x] = 42;
}

double milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main() {
    // How many blocks of `train` the GPU holds at once.
    int multiprocessors, blocks_each;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, train, THREADS, 0);
    int places = multiprocessors * blocks_each;
    // Loads the kernel now, since loading would wait for `train`.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, respond);

    int *reply, lowest, highest;
    cudaMallocHost(&reply, THREADS * sizeof(int));
    cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    cudaStream_t background, urgent;
    cudaStreamCreateWithPriority(&background, cudaStreamNonBlocking, lowest);
    cudaStreamCreateWithPriority(&urgent, cudaStreamNonBlocking, highest);

    train<<<places, THREADS, 0, background>>>(10);
    kit::host_work("read request", 15);
    double start = milliseconds();
    respond<<<1, THREADS, 0, urgent>>>(reply);
    cudaStreamSynchronize(urgent);
    printf("the reply took %.0f ms\n", milliseconds() - start);
    kit::expect(reply[0] == 42, "the reply should be 42");

    cudaDeviceSynchronize();
}
