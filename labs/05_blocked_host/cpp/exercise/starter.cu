// cudalab exercise: lab5
// The GPU warms a plate in six steps, with a snapshot after each, while the host serves requests.
//
// The snapshots are right, but the host only serves while the GPU is idle. Make the two overlap.
// Keep the 30 ms of each `warm` and the 25 ms of serving for each step.
#include <cudalab/exercise.h>

const int STEPS = 6, CELLS = 64, BYTES = CELLS * sizeof(int);

__global__ void warm(int *heat, int degrees) {
    kit::work_for(30);
    heat[threadIdx.x] += degrees;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> degrees = inputs.get<int>("steps");

    int *heat;
    cudaMalloc(&heat, BYTES);
    cudaMemcpy(heat, inputs.get<int>("plate").data, BYTES, cudaMemcpyHostToDevice);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    int snapshots[STEPS * CELLS];

    for (int k = 0; k < STEPS; k++) {
        warm<<<1, CELLS, 0, stream>>>(heat, degrees[k]);
        cudaMemcpyAsync(snapshots + k * CELLS, heat, BYTES, cudaMemcpyDeviceToHost, stream);
        kit::host_work("serve requests", 25);
    }

    cudaStreamSynchronize(stream);
    answer.set(snapshots, STEPS * CELLS);
}
