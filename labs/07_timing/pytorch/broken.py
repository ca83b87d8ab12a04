"""Times a model that works for about 80 ms, and then the download."""

import time

import torch

from cudalab import kit

batch = torch.arange(256.0, device="cuda")


def model(x, ms=80):
    kit.gpu_work("model", ms)
    return x + 10


# Warm up: each operator's first use is slow, because it loads a kernel.
model(batch, ms=0).cpu()
torch.cuda.synchronize()

start = time.perf_counter()
scores = model(batch)
model_ms = 1000 * (time.perf_counter() - start)

start = time.perf_counter()
result = scores.cpu()
download_ms = 1000 * (time.perf_counter() - start)

print(f"model:    {model_ms:5.1f} ms")
print(f"download: {download_ms:5.1f} ms")
assert model_ms > 50, "the model's time should be about 80 ms"
