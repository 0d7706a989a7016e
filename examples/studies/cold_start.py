"""A small convolutional network that says when its first step is done, and then how fast it is."""

import sys
import time

import torch

torch.backends.cudnn.benchmark = sys.argv[1] == "search"
torch.manual_seed(0)
layers = [torch.nn.Conv2d(3, 32, 3, padding=1)]
for width in (32, 64, 128):
    layers += [torch.nn.ReLU(), torch.nn.Conv2d(width, 2 * width, 3, padding=1)]
model = torch.nn.Sequential(*layers).cuda()
images = torch.randn(32, 3, 128, 128, device="cuda")


def run(steps: int) -> float:
    for _ in range(steps):
        model.zero_grad()
        loss = model(images).square().mean()
        loss.backward()
    return loss.item()


run(1)
print("warm")
began = time.perf_counter()
final_loss = run(10)
print(f"steps/s {10 / (time.perf_counter() - began):.2f}")
print(f"loss {final_loss:.6e}")
