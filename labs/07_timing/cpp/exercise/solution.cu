// cudalab exercise: lab7
// Report how long the `sharpen` kernel takes, in milliseconds, along with the finished photo.
//
// Measure `sharpen` alone, without `brighten`, with a clock on the host or with events. Keep both
// kernels, their order and their durations.
#include <cudalab/exercise.h>
#include <time.h>

const int PIXELS = 256, BYTES = PIXELS * sizeof(int);

__global__ void brighten(int *photo) {
    kit::work_for(60);
    photo[threadIdx.x] += 20;
}

// How long this takes depends on the photo.
__global__ void sharpen(const int *photo, int *sharp) {
    kit::work_for(40 + photo[0] % 40);
    sharp[threadIdx.x] = 2 * photo[threadIdx.x] - photo[(threadIdx.x + 1) % blockDim.x];
}

double ms_between(timespec start, timespec end) {
    return (end.tv_sec - start.tv_sec) * 1e3 + (end.tv_nsec - start.tv_nsec) / 1e6;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, brighten);
    cudaFuncGetAttributes(&attributes, sharpen);

    int *photo, *sharp, result[PIXELS];
    cudaMalloc(&photo, BYTES);
    cudaMemcpy(photo, inputs.get<int>("photo").data, BYTES, cudaMemcpyHostToDevice);
    cudaMalloc(&sharp, BYTES);

    brighten<<<1, PIXELS>>>(photo);

    timespec start, end;
    cudaDeviceSynchronize();
    clock_gettime(CLOCK_MONOTONIC, &start);
    sharpen<<<1, PIXELS>>>(photo, sharp);
    cudaDeviceSynchronize();
    clock_gettime(CLOCK_MONOTONIC, &end);

    cudaMemcpy(result, sharp, BYTES, cudaMemcpyDeviceToHost);
    answer.set("photo", result, PIXELS);
    answer.set("sharpen_ms", ms_between(start, end));
}
