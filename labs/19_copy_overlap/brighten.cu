// Keeps the thread busy by the clock, so it lasts as long on any GPU.
__device__ void work_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

// Stands in for real work: it takes 2 ms a frame, and changes only each frame's first pixels.
__global__ void brighten(int *frames, int count, int pixels) {
    if (threadIdx.x == 0) work_for(count * 2000000ull);
    __syncthreads();
    if (blockIdx.x == 0)
        for (int k = 0; k < count; k++) frames[k * pixels + threadIdx.x] += 10;
}
