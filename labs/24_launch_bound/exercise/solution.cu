// cudalab exercise: lab24
// Twelve messages are each scrambled in 64 rounds, with one tiny kernel for a round. The answer
// is right, but the GPU spends most of its time waiting for the host.
//
// Use stream capture to get by with at most 192 launches, counting those that are captured and
// those of graphs. Instantiate at most four graphs. Keep `scramble`, and all 768 of its runs.
#include <cudalab/exercise.h>

__global__ void scramble(unsigned *message, unsigned key) {
    message[threadIdx.x] = message[threadIdx.x] * 33 + key;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<unsigned> texts = inputs.get<unsigned>("texts"), keys = inputs.get<unsigned>("keys");
    int count = texts.shape[0], length = texts.shape[1];
    size_t bytes = texts.size * sizeof(unsigned);
    unsigned *messages;
    cudaMalloc(&messages, bytes);
    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaMemcpyAsync(messages, texts.data, bytes, cudaMemcpyHostToDevice, stream);

    // A graph keeps its kernels' arguments, so each message passes through this one buffer.
    size_t message_bytes = length * sizeof(unsigned);
    unsigned *current;
    cudaMalloc(&current, message_bytes);
    cudaGraph_t graph;
    cudaGraphExec_t rounds;
    cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
    for (int round = 0; round < keys.size; round++)
        scramble<<<1, length, 0, stream>>>(current, keys[round]);
    cudaStreamEndCapture(stream, &graph);
    cudaGraphInstantiate(&rounds, graph);

    for (int k = 0; k < count; k++) {
        unsigned *message = messages + k * length;
        cudaMemcpyAsync(current, message, message_bytes, cudaMemcpyDeviceToDevice, stream);
        cudaGraphLaunch(rounds, stream);
        cudaMemcpyAsync(message, current, message_bytes, cudaMemcpyDeviceToDevice, stream);
    }

    cudaStreamSynchronize(stream);
    cudaMemcpy(texts.data, messages, bytes, cudaMemcpyDeviceToHost);
    answer.set(texts.data, texts.size);
}
