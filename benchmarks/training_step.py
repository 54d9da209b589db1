"""Prints the milliseconds of a PyTorch training step: one that the GPU bounds, and one that launches do."""

import time
from statistics import median

import torch


def step_ms(width: int, tokens: int, steps: int) -> float:
    layer = torch.nn.TransformerEncoderLayer(width, 8, 4 * width, batch_first=True, device="cuda")
    model = torch.nn.TransformerEncoder(layer, 6)
    optimiser, batch = torch.optim.AdamW(model.parameters()), torch.randn(16, tokens, width, device="cuda")
    lengths = []
    for _ in range(steps):
        began = time.perf_counter()
        optimiser.zero_grad()
        model(batch).square().mean().backward()
        optimiser.step()
        torch.cuda.synchronize()
        lengths.append(time.perf_counter() - began)
    return median(lengths[5:]) * 1e3


torch.manual_seed(0)
print(f"large-step : {step_ms(1024, 256, 20):.4f}")
print(f"tiny-step : {step_ms(64, 8, 65):.4f}")
