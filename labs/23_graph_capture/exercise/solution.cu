// cudalab exercise: lab23
// For each clip, a graph uploads the samples, makes a louder copy with that clip's gain and a copy
// played backwards, and downloads both. Most of the copies come out wrong.
//
// Make them all right. Instantiate one graph, and launch it once for each clip. Both 30 ms kernels
// must be in it, and run side by side.
#include <cudalab/exercise.h>
#include <string.h>

const int CLIPS = 3, LENGTH = 256;

__global__ void amplify(int *out, const int *clip, const int *gain) {
    kit::work_for(30);
    out[threadIdx.x] = *gain * clip[threadIdx.x];
}

__global__ void reverse(int *out, const int *clip) {
    kit::work_for(30);
    out[threadIdx.x] = clip[LENGTH - 1 - threadIdx.x];
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> clips = inputs.get<int>("clips");
    kit::Array<int> gains = inputs.get<int>("gains");
    const size_t bytes = LENGTH * sizeof(int);
    int *staged, *fetched, *clip, *copies;
    cudaMallocHost(&staged, bytes);
    cudaMallocHost(&fetched, 2 * bytes);
    cudaMalloc(&clip, bytes);
    cudaMalloc(&copies, 2 * bytes);
    cudaStream_t first, second;
    cudaStreamCreate(&first);
    cudaStreamCreate(&second);
    cudaEvent_t forked, joined;
    cudaEventCreate(&forked);
    cudaEventCreate(&joined);
    int *gain;
    cudaMalloc(&gain, sizeof(int));

    cudaGraph_t graph;
    cudaGraphExec_t process;
    cudaStreamBeginCapture(first, cudaStreamCaptureModeGlobal);
    cudaMemcpyAsync(clip, staged, bytes, cudaMemcpyHostToDevice, first);
    cudaEventRecord(forked, first);
    cudaStreamWaitEvent(second, forked);
    amplify<<<1, LENGTH, 0, first>>>(copies, clip, gain);
    reverse<<<1, LENGTH, 0, second>>>(copies + LENGTH, clip);
    cudaEventRecord(joined, second);
    cudaStreamWaitEvent(first, joined);
    cudaMemcpyAsync(fetched, copies, 2 * bytes, cudaMemcpyDeviceToHost, first);
    kit::expect(cudaStreamEndCapture(first, &graph) == cudaSuccess, "the capture failed");
    cudaGraphInstantiate(&process, graph, 0);

    int louder[CLIPS * LENGTH], backwards[CLIPS * LENGTH];
    for (int k = 0; k < CLIPS; k++) {
        memcpy(staged, clips.data + k * LENGTH, bytes);
        cudaMemcpyAsync(gain, gains.data + k, sizeof(int), cudaMemcpyHostToDevice, first);
        cudaGraphLaunch(process, first);
        cudaStreamSynchronize(first);
        memcpy(louder + k * LENGTH, fetched, bytes);
        memcpy(backwards + k * LENGTH, fetched + LENGTH, bytes);
    }
    answer.set("louder", louder, CLIPS * LENGTH);
    answer.set("backwards", backwards, CLIPS * LENGTH);
}
