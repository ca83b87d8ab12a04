"""Works out a classifier's loss on one batch, and then its accuracy."""

import torch
import torch.nn.functional as F

from cudalab import kit

images = torch.eye(10, device="cuda")
labels = torch.arange(0, 10, device="cuda")


def evaluate(images, labels, ms=100):
    kit.gpu_work("model", ms)
    logits = images * 5
    loss = F.cross_entropy(logits, labels)
    guesses = logits.argmax(dim=1)
    right = (guesses == labels).sum().item()
    return loss.item(), right


# Warm up: each operator's first use is slow, because it loads a kernel.
evaluate(images, torch.zeros_like(labels), ms=0)
torch.cuda.synchronize()

loss, right = evaluate(images, labels)
print(f"loss {loss:.2f}, and {right} of 10 right")
assert right == 10
