// cudalab exercise: lab1
// `amplify` waits for the host to post a gain in a mailbox, then multiplies the samples by it. It
// never ends.
//
// Make it end, and not just by luck. It must still be launched before the 60 ms of calibration,
// and wait for the gain to arrive.
#include <cudalab/exercise.h>

// An empty mailbox holds 0.
__device__ int receive(const int *mailbox) {
    while (*mailbox == 0) {
    }
    return *mailbox;
}

__global__ void amplify(int *samples, const int *mailbox) {
    samples[threadIdx.x] *= receive(mailbox);
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> sound = inputs.get<int>("samples");
    int gain = inputs.get<int>("gain")[0];
    size_t bytes = sound.size * sizeof(int);

    int *samples, *mailbox, *mailbox_on_device;
    cudaMalloc(&samples, bytes);
    cudaMemcpy(samples, sound.data, bytes, cudaMemcpyHostToDevice);
    cudaHostAlloc(&mailbox, sizeof(int), cudaHostAllocMapped);
    cudaHostGetDevicePointer(&mailbox_on_device, mailbox, 0);
    *mailbox = 0;
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    amplify<<<1, sound.size, 0, stream>>>(samples, mailbox_on_device);
    kit::host_work("calibrate", 60);
    *mailbox = gain;

    cudaStreamSynchronize(stream);
    cudaMemcpy(sound.data, samples, bytes, cudaMemcpyDeviceToHost);
    answer.set(sound.data, sound.size);
}
