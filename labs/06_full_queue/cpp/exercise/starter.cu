// cudalab exercise: lab6
// A year's payments queue up behind `audit`, which holds the stream until the host signs off. It
// hangs.
//
// Make it finish. Keep one `pay` launch for each payment, and keep `audit` waiting until at least
// 100 of them are queued.
#include <cudalab/exercise.h>

const int DAYS = 220, ACCOUNTS = 6;

__global__ void audit(volatile int *signed_off) {
    while (!*signed_off) {
    }
}

__global__ void pay(int *balances, int account, int amount) {
    balances[account] += amount;
}

void solve(kit::Inputs inputs, kit::Answer answer) {
    kit::Array<int> payments = inputs.get<int>("payments");  // DAYS rows of ACCOUNTS

    // A kernel's first launch loads it, and can wait for running work (lab16). So load them now.
    cudaFuncAttributes attributes;
    cudaFuncGetAttributes(&attributes, audit);
    cudaFuncGetAttributes(&attributes, pay);

    int *balances, *signed_off, *signed_off_on_device, totals[ACCOUNTS] = {};
    cudaMalloc(&balances, sizeof(totals));
    cudaMemcpy(balances, totals, sizeof(totals), cudaMemcpyHostToDevice);
    cudaHostAlloc(&signed_off, sizeof(int), cudaHostAllocMapped);
    cudaHostGetDevicePointer(&signed_off_on_device, signed_off, 0);
    *signed_off = 0;
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    audit<<<1, 1, 0, stream>>>(signed_off_on_device);
    for (int day = 0; day < DAYS; day++) {
        for (int account = 0; account < ACCOUNTS; account++) {
            pay<<<1, 1, 0, stream>>>(balances, account, payments[day * ACCOUNTS + account]);
        }
    }
    *signed_off = 1;

    cudaStreamSynchronize(stream);
    cudaMemcpy(totals, balances, sizeof(totals), cudaMemcpyDeviceToHost);
    answer.set(totals, ACCOUNTS);
}
