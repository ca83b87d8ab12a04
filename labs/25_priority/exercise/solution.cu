// cudalab exercise: lab25
// The GPU rebuilds a search index in the background, and three queries arrive meanwhile. The
// answer is right, but the first query waits until the index is finished.
//
// Make each `look_up` end within 30 ms of its launch, while the index is being built. Start the
// index first, and keep its tiles, their 10 ms each, and the 12 ms in which each query is read.
#include <cudalab/exercise.h>

const int THREADS = 1024;

// Stands in for real work: each tile takes 10 ms, and only the first few leave a result.
__global__ void build_index(int *index, int size, int tiles) {
    for (int tile = blockIdx.x; tile < tiles; tile += gridDim.x) {
        if (threadIdx.x == 0) kit::work_for(10);
        __syncthreads();
        if (tile < size && threadIdx.x == 0) index[tile] *= 2;
    }
}

__global__ void look_up(int *hits, int query) {
    kit::work_for(1);
    hits[threadIdx.x] = query + threadIdx.x;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> pages = inputs.get<int>("pages"), queries = inputs.get<int>("queries");
    int multiprocessors, blocks_each;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, build_index, THREADS, 0);
    int places = multiprocessors * blocks_each, tiles = 12 * places;
    // Loads the kernel now, since loading would wait for `build_index`.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, look_up);

    int *index, *hits;
    cudaMallocHost(&index, pages.size * sizeof(int));
    cudaMallocHost(&hits, queries.size * THREADS * sizeof(int));
    memcpy(index, pages.data, pages.size * sizeof(int));
    int lowest, highest;
    cudaDeviceGetStreamPriorityRange(&lowest, &highest);
    cudaStream_t indexing, serving;
    cudaStreamCreateWithPriority(&indexing, cudaStreamNonBlocking, lowest);
    cudaStreamCreateWithPriority(&serving, cudaStreamNonBlocking, highest);

    build_index<<<tiles, THREADS, 0, indexing>>>(index, pages.size, tiles);
    for (int k = 0; k < queries.size; k++) {
        kit::host_work("read query", 12);
        look_up<<<1, THREADS, 0, serving>>>(hits + k * THREADS, queries[k]);
        cudaStreamSynchronize(serving);
    }

    cudaStreamSynchronize(indexing);
    answer.set("index", index, pages.size);
    answer.set("hits", hits, queries.size * THREADS);
}
