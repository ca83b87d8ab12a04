// cudalab exercise: lab10
// Find the lowest reading of each of three sensors. The answers are right, but the searches take
// turns.
//
// Make the three run side by side. Keep one launch of `find_lowest` for each sensor, and its
// duration.
#include <cudalab/exercise.h>

const int SENSORS = 3, COUNT = 256, BYTES = COUNT * sizeof(int);
// An int with this in each of its four bytes is above any reading.
const int HIGH_BYTE = 0x7f;

__global__ void find_lowest(const int *readings, int *lowest) {
    kit::work_for(60);
    atomicMin(lowest, readings[threadIdx.x]);
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> logged = inputs.get<int>("readings");  // SENSORS rows of COUNT

    int *readings[SENSORS], *lowest[SENSORS], *answers;
    cudaStream_t streams[SENSORS];
    cudaMallocHost(&answers, SENSORS * sizeof(int));
    for (int k = 0; k < SENSORS; k++) {
        cudaMalloc(&readings[k], BYTES);
        cudaMemcpy(readings[k], logged.data + k * COUNT, BYTES, cudaMemcpyHostToDevice);
        cudaMalloc(&lowest[k], sizeof(int));
        cudaStreamCreate(&streams[k]);
    }

    for (int k = 0; k < SENSORS; k++) {
        cudaMemset(lowest[k], HIGH_BYTE, sizeof(int));
        find_lowest<<<1, COUNT, 0, streams[k]>>>(readings[k], lowest[k]);
        cudaMemcpyAsync(&answers[k], lowest[k], sizeof(int), cudaMemcpyDeviceToHost, streams[k]);
    }

    cudaDeviceSynchronize();
    answer.set(answers, SENSORS);
}
