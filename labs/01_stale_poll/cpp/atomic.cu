// A kernel waits for the host to lower a flag.
#include <cuda/atomic>
#include <cudalab/kit.h>
#include <stdio.h>

using SharedFlag = cuda::atomic_ref<int, cuda::thread_scope_system>;

// Waits until the host lowers the flag, then says that it got past it.
__global__ void wait_for_host(int *flag, int *passed) {
    while (SharedFlag(*flag).load(cuda::memory_order_acquire)) {
    }
    *passed = 1;
}

int main() {
    // Mapped memory lives on the host, and a kernel reaches it through a device pointer.
    int *flag, *flag_on_device, *passed, result = 0;
    cudaHostAlloc(&flag, sizeof(int), cudaHostAllocMapped);
    cudaHostGetDevicePointer(&flag_on_device, flag, 0);
    cudaMalloc(&passed, sizeof(int));
    cudaMemcpy(passed, &result, sizeof(int), cudaMemcpyHostToDevice);
    cudaStream_t stream;
    cudaStreamCreate(&stream);

    *flag = 1;
    wait_for_host<<<1, 1, 0, stream>>>(flag_on_device, passed);

    kit::host_work("get ready", 80);
    SharedFlag(*flag).store(0, cuda::memory_order_release);
    puts("flag lowered");

    cudaStreamSynchronize(stream);
    cudaMemcpy(&result, passed, sizeof(int), cudaMemcpyDeviceToHost);
    kit::expect(result == 1, "the kernel should get past the flag");
    puts("the kernel saw it");
}
