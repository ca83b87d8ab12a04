"""A side stream uploads each batch, and the model adds 1."""

import torch

from cudalab import kit

compute, loader = torch.cuda.current_stream(), torch.cuda.Stream()
sources = [torch.full((4096,), 100 * k).pin_memory() for k in range(4)]


def predict(source, ms=80):
    with torch.cuda.stream(loader):
        batch = source.to("cuda", non_blocking=True)
    compute.wait_stream(loader)
    batch.record_stream(compute)
    kit.gpu_work("model", ms)
    return batch + 1


# Warm up: each operator's first use is slow, because it loads a kernel.
predict(sources[0], ms=0)
torch.cuda.synchronize()

results = []
for source in sources:
    kit.host_work("load", ms=15)
    results.append(predict(source))
torch.cuda.synchronize()

firsts = [result.tolist()[0] for result in results]
print("each batch starts with:", firsts)
assert firsts == [1, 101, 201, 301], "expected 1 101 201 301"
