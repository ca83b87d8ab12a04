"""The host prepares each batch while the GPU works on the one before."""

import torch

from cudalab import kit

BATCHES, N = 6, 2048

inputs = torch.zeros(BATCHES, N)
outputs = torch.zeros(BATCHES, N)


def predict(k, ms=30):
    x = inputs[k].to("cuda", non_blocking=True)
    kit.gpu_work("model", ms)
    y = x + 10
    outputs[k].copy_(y, non_blocking=True)


# Warm up: each operator's first use is slow, because it loads a kernel.
predict(0, ms=0)
torch.cuda.synchronize()

for k in range(BATCHES):
    kit.host_work("prepare", ms=25)
    inputs[k] = k + 1
    predict(k)
torch.cuda.synchronize()

assert torch.equal(outputs, inputs + 10)
print(BATCHES, "batches done")
