// cudalab exercise: lab22
// Each frame is uploaded into a block from the pool, then sharpened on one stream and tinted on
// another. The early frames' tinted copies come out wrong.
//
// Make them all right. The 30 ms `sharpen` and the 50 ms `tint` must still run side by side, and
// the host must queue every frame without waiting for a kernel. Each frame must get its block from
// cudaMallocAsync, and cudaFreeAsync must be called on it before the next frame's is allocated.
#include <cudalab/exercise.h>
#include <stdint.h>
#include <string.h>

const int FRAMES = 3, WIDTH = 256;

__global__ void sharpen(int *out, const int *frame) {
    kit::work_for(30);
    out[threadIdx.x] = 3 * frame[threadIdx.x];
}

__global__ void tint(int *out, const int *frame) {
    kit::work_for(50);
    out[threadIdx.x] = frame[threadIdx.x] + 7;
}

// Loads the kernels, and has the pool keep freed blocks.
void set_up() {
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, sharpen);
    cudaFuncGetAttributes(&attributes, tint);
    cudaMemPool_t pool;
    uint64_t everything = UINT64_MAX;
    cudaDeviceGetDefaultMemPool(&pool, 0);
    cudaMemPoolSetAttribute(pool, cudaMemPoolAttrReleaseThreshold, &everything);
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    set_up();
    const size_t bytes = WIDTH * sizeof(int);
    int *film, *sharp, *tinted, result[FRAMES * WIDTH];
    cudaMallocHost(&film, FRAMES * bytes);
    cudaMalloc(&sharp, FRAMES * bytes);
    cudaMalloc(&tinted, FRAMES * bytes);
    memcpy(film, inputs.get<int>("frames").data, FRAMES * bytes);

    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaEvent_t uploaded;
    cudaEventCreate(&uploaded);

    for (int k = 0; k < FRAMES; k++) {
        int *frame;
        cudaMallocAsync(&frame, bytes, first);
        cudaMemcpyAsync(frame, film + k * WIDTH, bytes, cudaMemcpyHostToDevice, first);
        cudaEventRecord(uploaded, first);
        cudaStreamWaitEvent(second, uploaded);
        sharpen<<<1, WIDTH, 0, first>>>(sharp + k * WIDTH, frame);
        tint<<<1, WIDTH, 0, second>>>(tinted + k * WIDTH, frame);
        cudaFreeAsync(frame, first);
    }

    cudaDeviceSynchronize();
    cudaMemcpy(result, sharp, sizeof result, cudaMemcpyDeviceToHost);
    answer.set("sharp", result, FRAMES * WIDTH);
    cudaMemcpy(result, tinted, sizeof result, cudaMemcpyDeviceToHost);
    answer.set("tinted", result, FRAMES * WIDTH);
}
