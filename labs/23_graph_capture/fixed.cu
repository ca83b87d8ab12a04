// Each day a deposit is paid in, and the day is counted. A graph holds the day's two kernels.
#include <cudalab/kit.h>
#include <stdio.h>

__global__ void pay_in(int *balance, const int *deposit) {
    kit::work_for(20);
    *balance += *deposit;
}

__global__ void count_day(int *days) {
    kit::work_for(10);
    *days += 1;
}

int fetch(const int *on_device) {
    int value;
    cudaMemcpy(&value, on_device, sizeof value, cudaMemcpyDeviceToHost);
    return value;
}

int main() {
    const int amounts[] = {1, 10, 100, 1000};
    int *deposits, *balance, *days;
    cudaMalloc(&deposits, sizeof amounts);
    cudaMalloc(&balance, sizeof(int));
    cudaMalloc(&days, sizeof(int));
    cudaMemcpy(deposits, amounts, sizeof amounts, cudaMemcpyHostToDevice);
    cudaMemset(balance, 0, sizeof(int));
    cudaMemset(days, 0, sizeof(int));

    cudaStream_t stream;
    cudaStreamCreate(&stream);
    cudaGraph_t graph;
    cudaGraphExec_t one_day;
    kit::host_work("open the books", 60);

    int *deposit;
    cudaMalloc(&deposit, sizeof(int));
    for (int day = 0; day < 4; day++) {
        cudaMemcpyAsync(deposit, deposits + day, sizeof(int), cudaMemcpyDeviceToDevice, stream);
        if (day == 0) {
            cudaStreamBeginCapture(stream, cudaStreamCaptureModeGlobal);
            pay_in<<<1, 1, 0, stream>>>(balance, deposit);
            count_day<<<1, 1, 0, stream>>>(days);
            if (cudaError_t error = cudaStreamEndCapture(stream, &graph)) {
                printf("no graph: %s\n", cudaGetErrorName(error));
                return 1;
            }
            cudaGraphInstantiate(&one_day, graph, 0);
        }
        cudaGraphLaunch(one_day, stream);
    }

    cudaDeviceSynchronize();
    int total = fetch(balance), counted = fetch(days);
    printf("balance %d, days %d\n", total, counted);
    kit::expect(total == 1111 && counted == 4, "the balance should be 1111 after 4 days");
}
