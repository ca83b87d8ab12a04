import torch

seen = torch.ones(1 << 20, device="cuda").to("cpu", non_blocking=True)
assert seen[-1] == 1
