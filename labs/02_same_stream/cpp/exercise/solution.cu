// cudalab exercise: lab2
// `limiter` keeps a signal under a ceiling until the host tells it to stop. It never stops.
//
// Make it stop. It must still run all through the 60 ms of playback, and end because the host says
// so.
#include <cudalab/exercise.h>
#include <string.h>

__global__ void limiter(int *signal, int ceiling, volatile int *stop) {
    do signal[threadIdx.x] = min(signal[threadIdx.x], ceiling);
    while (!*stop);
}

cudaStream_t audio, control;

void send(int *target, const int *pinned, size_t bytes) {
    cudaMemcpyAsync(target, pinned, bytes, cudaMemcpyHostToDevice, audio);
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> sound = inputs.get<int>("signal");
    int ceiling = inputs.get<int>("ceiling")[0];
    size_t bytes = sound.size * sizeof(int);

    int *recorded, *one, *signal, *stop, zero = 0;
    cudaMallocHost(&recorded, bytes);
    memcpy(recorded, sound.data, bytes);
    cudaMallocHost(&one, sizeof(int));
    *one = 1;
    cudaMalloc(&signal, bytes);
    cudaMalloc(&stop, sizeof(int));
    cudaMemcpy(stop, &zero, sizeof(int), cudaMemcpyHostToDevice);
    cudaStreamCreate(&audio);
    cudaStreamCreate(&control);

    send(signal, recorded, bytes);
    limiter<<<1, sound.size, 0, audio>>>(signal, ceiling, stop);
    kit::host_work("play", 60);
    cudaMemcpyAsync(stop, one, sizeof(int), cudaMemcpyHostToDevice, control);

    cudaStreamSynchronize(audio);
    cudaMemcpy(sound.data, signal, bytes, cudaMemcpyDeviceToHost);
    answer.set(sound.data, sound.size);
}
