# cudalab exercise: lab28
"""Find a receiver's noise floor, then sweep six radio bands. Return each band's power over it.

Make the answer right, and keep the GPU busy during at least 60% of the host's work. `track_floor`
must run all through the 40 ms of `warm_up`, and end because the host says so. Keep the 40 ms of
each `sweep` and the 25 ms of each `plot`, and plot a band only once it has been swept.
"""

import numpy as np
import pycuda.autoinit
import pycuda.driver as cuda
from pycuda import gpuarray
from pycuda.compiler import SourceModule

from cudalab import kit

module = SourceModule(r"""
// Stands in for the rest of a real kernel's work.
__device__ void work_for(unsigned long long ms) {
    unsigned long long start, now;
    asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(start));
    do asm volatile("mov.u64 %0, %%globaltimer;" : "=l"(now));
    while (now - start < ms * 1000000);
}

// Keeps the lowest level that each channel has had, for as long as the host wants.
__global__ void track_floor(int *lowest, const int *noise, const volatile int *stop) {
    int i = threadIdx.x;
    do lowest[i] = min(lowest[i], noise[i]);
    while (!*stop);
}

__global__ void sweep(int *power, const int *samples, const int *lowest) {
    work_for(40);
    int i = threadIdx.x;
    power[i] = samples[i] * samples[i] - lowest[i];
}
""")
track_floor = module.get_function("track_floor")
sweep = module.get_function("sweep")

CHANNELS = 64
BLOCK = (CHANNELS, 1, 1)
LOUDEST = 1_000_000


class Receiver:
    """Kernels go on `compute`, and copies on `transfer`, so that neither holds up the other."""

    def __init__(self, noise, samples):
        self.compute, self.transfer = cuda.Stream(), cuda.Stream()
        self.swept = cuda.Event()
        self.noise = gpuarray.to_gpu(noise)
        self.samples = gpuarray.to_gpu(samples)
        self.lowest = gpuarray.to_gpu(np.full(CHANNELS, LOUDEST, np.int32))
        self.stop = gpuarray.to_gpu(np.zeros(1, np.int32))
        self.power = gpuarray.to_gpu(np.zeros_like(samples))
        self.spectra = cuda.pagelocked_zeros(samples.shape, np.int32)

    def start_tracking(self):
        track_floor(self.lowest, self.noise, self.stop, block=BLOCK, stream=self.compute)

    def stop_tracking(self):
        self.stop.set(np.ones(1, np.int32))
        self.compute.synchronize()

    def request(self, band):
        power = self.power[band]
        sweep(power, self.samples[band], self.lowest, block=BLOCK, stream=self.compute)
        self.transfer.wait_for_event(self.swept)
        power.get_async(self.transfer, self.spectra[band])
        self.swept.record(self.compute)

    def spectrum(self, band):
        self.transfer.synchronize()
        return self.spectra[band]

    def close(self):
        self.compute.synchronize()


def warm_up():
    kit.host_work("warm_up", ms=40)


def plot(spectrum):
    """Draw one row of the chart. Returns the values that were drawn."""
    row = spectrum.copy()
    kit.host_work("plot", ms=25)
    return row


def solve(inputs):
    receiver = Receiver(inputs["noise"], inputs["samples"])
    bands = range(len(inputs["samples"]))
    chart = []

    receiver.start_tracking()
    warm_up()
    receiver.stop_tracking()

    for band in bands:
        receiver.request(band)
        chart.append(plot(receiver.spectrum(band)))

    receiver.close()
    return np.array(chart)
