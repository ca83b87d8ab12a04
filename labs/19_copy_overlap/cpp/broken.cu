// Twelve frames of 4K video are uploaded, brightened and downloaded.
#include <cudalab/kit.h>
#include <time.h>

const int FRAMES = 12, PIXELS = 3840 * 2160, THREADS = 1024;
const size_t FRAME_BYTES = PIXELS * sizeof(int);
int *clip, *frames, blocks;

// Stands in for real work: it takes 2 ms a frame, and changes only each frame's first pixels.
__global__ void brighten(int *frames, int count) {
    if (threadIdx.x == 0) kit::work_for(2 * count);
    __syncthreads();
    if (blockIdx.x == 0)
        for (int k = 0; k < count; k++) frames[k * PIXELS + threadIdx.x] += 10;
}

void upload(int first, int count, cudaStream_t stream) {
    cudaMemcpyAsync(frames + first * PIXELS, clip + first * PIXELS, count * FRAME_BYTES,
                    cudaMemcpyHostToDevice, stream);
}

void compute(int first, int count, cudaStream_t stream) {
    brighten<<<blocks, THREADS, 0, stream>>>(frames + first * PIXELS, count);
}

void download(int first, int count, cudaStream_t stream) {
    cudaMemcpyAsync(clip + first * PIXELS, frames + first * PIXELS, count * FRAME_BYTES,
                    cudaMemcpyDeviceToHost, stream);
}

double milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main() {
    // As many blocks as the GPU holds at once. Asking also loads the kernel.
    int multiprocessors, blocks_each;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, brighten, THREADS, 0);
    blocks = multiprocessors * blocks_each;

    cudaMallocHost(&clip, FRAMES * FRAME_BYTES);
    cudaMalloc(&frames, FRAMES * FRAME_BYTES);
    for (int k = 0; k < FRAMES; k++)
        for (int i = 0; i < THREADS; i++) clip[k * PIXELS + i] = i;

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    double start = milliseconds();
    upload(0, FRAMES, stream);
    compute(0, FRAMES, stream);
    download(0, FRAMES, stream);
    cudaDeviceSynchronize();

    printf("%d frames took %.0f ms\n", FRAMES, milliseconds() - start);
    for (int k = 0; k < FRAMES; k++)
        kit::expect(clip[k * PIXELS + 1] == 11, "each frame should be 10 brighter");
}
