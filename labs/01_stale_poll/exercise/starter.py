# cudalab exercise: lab1
"""`amplify` waits for the host to post a gain in a mailbox, then multiplies the samples by it. It never ends.

Make it end, and not just by luck. It must still be launched before the 60 ms of calibration, and
wait for the gain to arrive.
"""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

from cudalab import kit

module = SourceModule(r"""
// An empty mailbox holds 0.
__device__ int receive(const int *mailbox) {
    while (*mailbox == 0) {
    }
    return *mailbox;
}

__global__ void amplify(int *samples, const int *mailbox) {
    samples[threadIdx.x] *= receive(mailbox);
}
""")
amplify = module.get_function("amplify")


def solve(inputs):
    samples = gpuarray.to_gpu(inputs["samples"])
    mailbox = cuda.pagelocked_zeros(1, np.int32, mem_flags=cuda.host_alloc_flags.DEVICEMAP)
    mailbox_on_device = np.intp(mailbox.base.get_device_pointer())
    stream = cuda.Stream()

    amplify(samples, mailbox_on_device, block=(samples.size, 1, 1), stream=stream)
    kit.host_work("calibrate", ms=60)
    mailbox[0] = inputs["gain"][0]

    stream.synchronize()
    return samples.get()
