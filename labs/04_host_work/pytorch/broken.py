"""A training loop that loads a batch, trains on it and notes the loss."""

import torch
import torch.nn.functional as F

from cudalab import kit

STEPS = 6

torch.manual_seed(0)
batches = torch.randn(STEPS, 64, 16).pin_memory()
model = torch.nn.Linear(16, 16).cuda()
optimizer = torch.optim.SGD(model.parameters(), lr=2.0)


def train_on(batch, ms=40):
    x = batch.to("cuda", non_blocking=True)
    optimizer.zero_grad()
    kit.gpu_work("layers", ms)
    loss = F.mse_loss(model(x), x)
    loss.backward()
    optimizer.step()
    return loss


# Warm up: each operator's first use is slow, because it loads a kernel.
train_on(batches[0], ms=0).item()
torch.cuda.synchronize()

losses = []
for batch in batches:
    kit.host_work("load", ms=30)
    loss = train_on(batch)
    losses.append(loss.item())

print("losses:", [round(float(each), 2) for each in losses])
assert float(losses[-1]) < float(losses[0]), "the loss should fall"
