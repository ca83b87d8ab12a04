// cudalab exercise: lab4
// The GPU renders six frames and the host encodes each one. The answer is right, but they take
// turns.
//
// Keep the GPU rendering while the host encodes. Keep the 30 ms of each `render` and the 20 ms of
// each `encode`, and encode a frame only once it has arrived.
#include <cudalab/exercise.h>

const int FRAMES = 6, PIXELS = 64, BYTES = PIXELS * sizeof(int);

__global__ void render(int *canvas, const int *scene, int light) {
    kit::work_for(30);
    canvas[threadIdx.x] = scene[threadIdx.x] * light;
}

int encode(const int *frame) {
    kit::host_work("encode", 20);
    int size = 0;
    for (int i = 0; i < PIXELS; i++) size += frame[i];
    return size;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> lights = inputs.get<int>("lights");

    int *scene, *canvas, *frames[FRAMES], sizes[FRAMES];
    cudaMalloc(&scene, BYTES);
    cudaMemcpy(scene, inputs.get<int>("scene").data, BYTES, cudaMemcpyHostToDevice);
    cudaMalloc(&canvas, BYTES);
    for (int k = 0; k < FRAMES; k++) cudaMallocHost(&frames[k], BYTES);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaEvent_t arrived[FRAMES];
    for (int k = 0; k < FRAMES; k++) cudaEventCreate(&arrived[k]);

    for (int k = 0; k < FRAMES; k++) {
        render<<<1, PIXELS, 0, stream>>>(canvas, scene, lights[k]);
        cudaMemcpyAsync(frames[k], canvas, BYTES, cudaMemcpyDeviceToHost, stream);
        cudaEventRecord(arrived[k], stream);
    }

    for (int k = 0; k < FRAMES; k++) {
        cudaEventSynchronize(arrived[k]);
        sizes[k] = encode(frames[k]);
    }
    answer.set(sizes, FRAMES);
}
