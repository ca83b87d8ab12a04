"""What waits for the GPU in PyTorch, and what the fixes that its lessons reject or offer come to."""

import time

import torch

from cudalab import kit

x = torch.arange(256.0, device="cuda")
loss, mask = x.sum(), x > 5
pinned, pageable, images = torch.zeros(256, pin_memory=True), torch.zeros(256), torch.zeros(32, 3, 224, 224)
compute, loader = torch.cuda.current_stream(), torch.cuda.Stream()


def waits(action):
    action()
    torch.cuda.synchronize()
    kit.gpu_work("model", 50)
    over = compute.record_event()
    action()
    waited = over.query()
    torch.cuda.synchronize()
    return waited


assert waits(loss.item) and waits(x.tolist) and waits(x.cpu) and waits(lambda: str(loss))
assert waits(lambda: bool(loss.isnan())) and waits(lambda: x[mask]) and waits(x.nonzero)
assert waits(lambda: pinned.to("cuda")) and waits(lambda: pinned.copy_(x))
assert waits(lambda: images.to("cuda", non_blocking=True))
assert not waits(loss.detach) and not waits(lambda: loss.to("cpu", non_blocking=True).cpu().item())
assert pageable.pin_memory().is_pinned() and not pageable.is_pinned()


def staged(tensor_for):
    results = []
    for k in range(4):
        time.sleep(0.003)
        batch = tensor_for(k).fill_(k).to("cuda", non_blocking=True)
        kit.gpu_work("model", 60)
        results.append(batch + 100)
    return [result.tolist()[0] for result in results]


x + 100
two = [torch.zeros(256, pin_memory=True) for _ in range(2)]
assert staged(lambda k: two[k % 2])[1] == 103
assert staged(lambda k: pageable) == [100, 101, 102, 103]
assert staged(lambda k: torch.zeros(256, pin_memory=True)) == [100, 101, 102, 103]


def prefetched(fix):
    results = []
    for source in sources:
        time.sleep(0.003)
        with torch.cuda.stream(loader):
            batch = source.to("cuda", non_blocking=True)
        compute.wait_stream(loader)
        if fix == "clone":
            batch = batch.clone()
        kit.gpu_work("model", 60)
        results.append(batch + 1)
        if fix == "wait":
            loader.wait_stream(compute)
        if fix != "keep":
            del batch
    return [result.tolist()[0] for result in results]


sources = [torch.full((4096,), 100.0 * k).pin_memory() for k in range(4)]
assert prefetched("wait") == [1, 101, 201, 301]
assert prefetched("clone")[1] != 101
assert prefetched("keep")[0] == 201
