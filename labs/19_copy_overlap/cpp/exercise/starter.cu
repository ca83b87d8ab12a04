// cudalab exercise: lab19
// Ten scans of 16 MiB are uploaded, calibrated and downloaded, with a stream for each of the three
// stages. The answer is right, but it comes no sooner than it would on one stream.
//
// Make `calibrate` run during at least 65% of the time that the copies take. Copy each scan whole,
// once each way, and keep the kernel, its grid and its one launch for each scan.
#include <cudalab/exercise.h>

const int SCAN_SIZE = 2048 * 2048;
const size_t SCAN_BYTES = SCAN_SIZE * sizeof(int);

// Stands in for real work: it takes 2 ms, and changes only the scan's first values.
__global__ void calibrate(int *scan, int gain) {
    if (threadIdx.x == 0) kit::work_for(2);
    __syncthreads();
    if (blockIdx.x == 0) scan[threadIdx.x] *= gain;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> samples = inputs.get<int>("samples"), gains = inputs.get<int>("gains");
    int count = samples.shape[0], width = samples.shape[1], multiprocessors, blocks_each;
    cudaDeviceGetAttribute(&multiprocessors, cudaDevAttrMultiProcessorCount, 0);
    cudaOccupancyMaxActiveBlocksPerMultiprocessor(&blocks_each, calibrate, width, 0);
    int blocks = multiprocessors * blocks_each;

    int *scans, *on_gpu;
    cudaMallocHost(&scans, count * SCAN_BYTES);
    cudaMalloc(&on_gpu, count * SCAN_BYTES);
    for (int k = 0; k < count; k++)
        memcpy(scans + k * SCAN_SIZE, samples.data + k * width, width * sizeof(int));
    cudaStream_t inbound, compute, outbound;
    cudaStreamCreate(&inbound);
    cudaStreamCreate(&compute);
    cudaStreamCreate(&outbound);
    cudaEvent_t uploaded, calibrated;
    cudaEventCreate(&uploaded);
    cudaEventCreate(&calibrated);

    for (int k = 0; k < count; k++) {
        cudaMemcpyAsync(on_gpu + k * SCAN_SIZE, scans + k * SCAN_SIZE, SCAN_BYTES,
                        cudaMemcpyHostToDevice, inbound);
    }
    cudaEventRecord(uploaded, inbound);
    cudaStreamWaitEvent(compute, uploaded);
    for (int k = 0; k < count; k++) {
        calibrate<<<blocks, width, 0, compute>>>(on_gpu + k * SCAN_SIZE, gains[k]);
    }
    cudaEventRecord(calibrated, compute);
    cudaStreamWaitEvent(outbound, calibrated);
    for (int k = 0; k < count; k++) {
        cudaMemcpyAsync(scans + k * SCAN_SIZE, on_gpu + k * SCAN_SIZE, SCAN_BYTES,
                        cudaMemcpyDeviceToHost, outbound);
    }

    cudaStreamSynchronize(outbound);
    for (int k = 0; k < count; k++)
        memcpy(samples.data + k * width, scans + k * SCAN_SIZE, width * sizeof(int));
    answer.set(samples.data, samples.size);
}
