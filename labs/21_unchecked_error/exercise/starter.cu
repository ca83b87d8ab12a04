// cudalab exercise: lab21
// A service scales one row for each job, with the block size that the job asks for. If CUDA refuses
// that launch, the service should mark the job in `refused`, and run it with 256 threads a block.
// It marks none, and some rows come back unscaled.
//
// Scale each row once, and mark just the jobs that were refused. Limits differ between kernels and
// GPUs, so try each launch as it was asked for, and let CUDA decide.
#include <cudalab/exercise.h>
#include <stdio.h>

const int JOBS = 6, WIDTH = 4096;

__global__ void scale(int *row, int factor) {
    int i = blockIdx.x * blockDim.x + threadIdx.x;
    if (i < WIDTH) row[i] *= factor;
}

void launch(int *row, int factor, int threads) {
    scale<<<(WIDTH + threads - 1) / threads, threads>>>(row, factor);
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> rows = inputs.get<int>("rows");
    kit::Array<int> factors = inputs.get<int>("factors");
    kit::Array<int> threads = inputs.get<int>("threads");
    int gpu = inputs.get<int>("gpu")[0];
    if (cudaSetDevice(gpu) != cudaSuccess) printf("there is no GPU %d: using GPU 0\n", gpu);

    int *data, refused[JOBS];
    static int scaled[JOBS * WIDTH];
    cudaMalloc(&data, sizeof scaled);
    cudaMemcpy(data, rows.data, sizeof scaled, cudaMemcpyHostToDevice);

    for (int job = 0; job < JOBS; job++) {
        int *row = data + job * WIDTH;
        launch(row, factors[job], threads[job]);
        refused[job] = cudaDeviceSynchronize() != cudaSuccess;
        if (refused[job]) launch(row, factors[job], 256);
    }

    cudaMemcpy(scaled, data, sizeof scaled, cudaMemcpyDeviceToHost);
    cudaFree(data);
    answer.set("rows", scaled, JOBS * WIDTH);
    answer.set("refused", refused, JOBS);
}
