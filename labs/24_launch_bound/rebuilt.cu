// Moves 256 particles through 1,000 time steps.
#include <cudalab/kit.h>
#include <time.h>

const int N = 256, STEPS = 1000;

__global__ void advance(int *positions) {
    positions[threadIdx.x] += threadIdx.x;
}

double milliseconds() {
    timespec now;
    clock_gettime(CLOCK_MONOTONIC, &now);
    return now.tv_sec * 1e3 + now.tv_nsec / 1e6;
}

int main() {
    int *positions, results[N];
    cudaMalloc(&positions, sizeof results);
    cudaMemset(positions, 0, sizeof results);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    // Loads the kernel, so that loading isn't timed.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, advance);
    cudaDeviceSynchronize();

    double start = milliseconds();
    const int BATCH = 50;
    cudaGraph_t graph;
    cudaGraphExec_t batch;
    for (int step = 0; step < STEPS; step += BATCH) {
        cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
        for (int k = 0; k < BATCH; k++) advance<<<1, N, 0, stream>>>(positions);
        cudaStreamEndCapture(stream, &graph);
        cudaGraphInstantiate(&batch, graph);
        cudaGraphLaunch(batch, stream);
        cudaGraphExecDestroy(batch);
        cudaGraphDestroy(graph);
    }
    cudaStreamSynchronize(stream);
    printf("%d steps took %.1f ms\n", STEPS, milliseconds() - start);

    cudaMemcpy(results, positions, sizeof results, cudaMemcpyDeviceToHost);
    kit::expect(results[3] == 3 * STEPS, "particle 3 should have moved 3 at each step");
}
