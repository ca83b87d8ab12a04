"""A model adds 10 to some numbers, and the host prints the first four."""

import torch

from cudalab import kit

batch = torch.arange(256, device="cuda")


def model(x, ms=60):
    kit.gpu_work("model", ms)
    return x + 10


# Warm up: each operator's first use is slow, because it loads a kernel.
model(torch.zeros_like(batch), ms=0).to("cpu", non_blocking=True)
torch.cuda.synchronize()

scores = model(batch)
result = scores.to("cpu", non_blocking=True)
first_four = result[:4].tolist()
print("result:", first_four)

torch.cuda.synchronize()
assert first_four == [10, 11, 12, 13], "expected 10 11 12 13"
