// cudalab exercise: lab3
// Two streams each turn up one track, and a third mixes the two. The mix comes out too quiet.
//
// Make it right. The two 50 ms `turn_up` kernels must still run side by side, and the host must
// queue `mix` without waiting for them.
#include <cudalab/exercise.h>

__global__ void turn_up(int *track, int gain) {
    kit::work_for(50);
    track[threadIdx.x] *= gain;
}

__global__ void mix(int *song, const int *voice, const int *drums) {
    song[threadIdx.x] = voice[threadIdx.x] + drums[threadIdx.x];
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    const int N = 64, BYTES = N * sizeof(int);
    kit::Array<int> recorded = inputs.get<int>("tracks");  // 2 rows of N
    kit::Array<int> gains = inputs.get<int>("gains");

    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, turn_up);
    cudaFuncGetAttributes(&attributes, mix);

    int *tracks[2], *song, result[N];
    cudaStream_t streams[2], mixer;
    cudaEvent_t finished[2];
    cudaMalloc(&song, BYTES);
    cudaStreamCreate(&mixer);
    for (int k = 0; k < 2; k++) {
        cudaMalloc(&tracks[k], BYTES);
        cudaMemcpy(tracks[k], recorded.data + k * N, BYTES, cudaMemcpyHostToDevice);
        cudaStreamCreate(&streams[k]);
        cudaEventCreate(&finished[k]);
    }
    for (cudaEvent_t event : finished) cudaStreamWaitEvent(mixer, event);

    for (int k = 0; k < 2; k++) {
        turn_up<<<1, N, 0, streams[k]>>>(tracks[k], gains[k]);
        cudaEventRecord(finished[k], streams[k]);
    }
    mix<<<1, N, 0, mixer>>>(song, tracks[0], tracks[1]);

    cudaDeviceSynchronize();
    cudaMemcpy(result, song, BYTES, cudaMemcpyDeviceToHost);
    answer.set(result, N);
}
