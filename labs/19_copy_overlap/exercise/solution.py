# cudalab exercise: lab19
"""Ten scans of 16 MiB are uploaded, calibrated and downloaded, with a stream for each of the three
stages. The answer is right, but it comes no sooner than it would on one stream.

Make `calibrate` run during at least 65% of the time that the copies take. Copy each scan whole,
once each way, and keep the kernel, its grid and its one launch for each scan.
"""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

SCAN_SIZE = 2048 * 2048

module = SourceModule(r"""
__device__ void work_for(unsigned long long ns) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ns);
}

// Stands in for real work: it takes 2 ms, and changes only the scan's first values.
__global__ void calibrate(int *scan, int gain) {
    if (threadIdx.x == 0) work_for(2 * 1000000);
    __syncthreads();
    if (blockIdx.x == 0) scan[threadIdx.x] *= gain;
}
""")
calibrate = module.get_function("calibrate")


def solve(inputs):
    count, width = inputs["samples"].shape
    gpu = pycuda.autoinit.device
    grid = (gpu.multiprocessor_count * (gpu.max_threads_per_multiprocessor // width), 1)
    scans = cuda.pagelocked_empty((count, SCAN_SIZE), np.int32)
    scans[:, :width] = inputs["samples"]
    on_gpu = gpuarray.empty(scans.shape, np.int32)
    inbound, compute, outbound = cuda.Stream(), cuda.Stream(), cuda.Stream()
    uploaded, calibrated = cuda.Event(), cuda.Event()

    for k in range(count):
        cuda.memcpy_htod_async(on_gpu[k].gpudata, scans[k], inbound)
        uploaded.record(inbound)
        compute.wait_for_event(uploaded)
        calibrate(on_gpu[k], inputs["gains"][k], block=(width, 1, 1), grid=grid, stream=compute)
        calibrated.record(compute)
        outbound.wait_for_event(calibrated)
        cuda.memcpy_dtoh_async(scans[k], on_gpu[k].gpudata, outbound)

    outbound.synchronize()
    return scans[:, :width]
