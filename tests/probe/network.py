"""A small PyTorch program for the probe to record."""

import torch

torch.manual_seed(0)
layers = torch.nn.Linear(256, 256), torch.nn.GELU(), torch.nn.LayerNorm(256)
model = torch.nn.Sequential(*layers).cuda()
values = torch.randn(512, 256).cuda()
with torch.no_grad(), torch.cuda.nvtx.range("inference"):
    for _ in range(20):
        values = model(values) + 0.5 * values
print(f"sum {values.double().abs().sum().item():.6f}")
