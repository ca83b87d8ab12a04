// cudalab exercise: lab8
// Two streams work out what a shop took and what it spent on each day. Return each day's profit.
//
// The program already waits once, yet the profits are wrong. Keep both launches of `multiply` and
// their durations.
#include <cudalab/exercise.h>
#include <string.h>

const int DAYS = 256, BYTES = DAYS * sizeof(int);

__global__ void multiply(int *counts, int price, int ms) {
    kit::work_for(ms);
    counts[threadIdx.x] *= price;
}

// Queues `counts * price`, and returns the pinned array that will receive it.
int *queue_pricing(int *counts, int price, int ms, cudaStream_t stream) {
    int *money;
    cudaMallocHost(&money, BYTES);
    memset(money, 0, BYTES);
    multiply<<<1, DAYS, 0, stream>>>(counts, price, ms);
    cudaMemcpyAsync(money, counts, BYTES, cudaMemcpyDeviceToHost, stream);
    return money;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    int *sold, *bought, profits[DAYS];
    cudaMalloc(&sold, BYTES);
    cudaMalloc(&bought, BYTES);
    cudaMemcpy(sold, inputs.get<int>("sold").data, BYTES, cudaMemcpyHostToDevice);
    cudaMemcpy(bought, inputs.get<int>("bought").data, BYTES, cudaMemcpyHostToDevice);
    cudaStream_t sales, purchases;
    cudaStreamCreate(&sales);
    cudaStreamCreate(&purchases);

    int *spent = queue_pricing(bought, 3, 90, purchases);
    int *taken = queue_pricing(sold, 5, 30, sales);

    cudaStreamSynchronize(sales);
    for (int day = 0; day < DAYS; day++) profits[day] = taken[day] - spent[day];
    answer.set(profits, DAYS);
}
