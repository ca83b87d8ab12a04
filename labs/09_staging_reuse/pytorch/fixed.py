"""Four batches pass through one pinned tensor, and the model adds 100."""

import torch

from cudalab import kit

staging = torch.zeros(256, dtype=torch.int64, pin_memory=True)


def model(x, ms=80):
    kit.gpu_work("model", ms)
    return x + 100


# Warm up: each operator's first use is slow, because it loads a kernel.
model(staging.to("cuda", non_blocking=True), ms=0)
torch.cuda.synchronize()

results = []
uploaded = torch.cuda.Event()
for k in range(4):
    kit.host_work("load", ms=15)
    uploaded.synchronize()
    staging.fill_(k)
    batch = staging.to("cuda", non_blocking=True)
    uploaded.record()
    results.append(model(batch))
torch.cuda.synchronize()

firsts = [result.tolist()[0] for result in results]
print("each batch starts with:", firsts)
assert firsts == [100, 101, 102, 103], "expected 100 101 102 103"
