"""An encoder adds 10 on one stream, and a decoder doubles on another."""

import torch

from cudalab import kit

producer, consumer = torch.cuda.Stream(), torch.cuda.Stream()
ready = torch.cuda.Event()
features = torch.arange(256, device="cuda")


def encode(x, ms=90):
    kit.gpu_work("encoder", ms)
    x.add_(10)


def decode(x, ms=30):
    kit.gpu_work("decoder", ms)
    return x * 2


# Warm up: each operator's first use is slow, because it loads a kernel.
with torch.cuda.stream(consumer):
    sample = torch.arange(256, device="cuda")
    encode(sample, ms=0)
    decode(sample, ms=0)
torch.cuda.synchronize()

with torch.cuda.stream(producer):
    encode(features)
ready.record(producer)
consumer.wait_event(ready)

with torch.cuda.stream(consumer):
    scores = decode(features)
torch.cuda.synchronize()

first_four = scores[:4].tolist()
print("scores:", first_four)
assert first_four == [20, 22, 24, 26], "expected 20 22 24 26"
