"""What training any of the networks takes."""

import warnings
from collections.abc import Callable, Iterable
from pathlib import Path
from typing import TypeVar

import torch
from torch import Tensor, nn

from tetherfold.formats.files import replacing

Batch = TypeVar("Batch")


def mixed_precision() -> torch.autocast:
    """Twice as fast where the processor has bfloat16, and very slow where it does not."""
    return torch.autocast("cpu", enabled=torch.cpu._is_avx512_bf16_supported())


def optimise(
    network: nn.Module,
    loss_of: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    steps: int,
    rate: float,
) -> None:
    """AdamW, with a rate that rises briefly and then falls to nothing over `steps` batches."""
    optimiser = torch.optim.AdamW(
        network.parameters(), rate, (0.9, 0.98), weight_decay=0.05, fused=True
    )
    schedule = torch.optim.lr_scheduler.LambdaLR(
        optimiser, lambda step: min((step + 1) / (0.03 * steps), 1) * (1 - step / steps)
    )
    network.train()
    losses = []
    for step, batch in zip(range(1, steps + 1), batches):
        loss = loss_of(batch)
        optimiser.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        optimiser.step()
        schedule.step()
        losses.append(loss.item())
        if step % max(steps // 20, 1) == 0:
            print(f"step {step} of {steps}: loss {sum(losses) / len(losses):.4f}", flush=True)
            losses.clear()
    network.eval()


def export(network: nn.Module, inputs: int, path: Path) -> None:
    """As ONNX, for a chain of any length."""
    axes = {name: {1: "length"} for name in ("inputs", "outputs")}
    with replacing(path) as scratch, warnings.catch_warnings(action="ignore"):
        example = (torch.zeros(1, 30, inputs),)
        names = {"input_names": ["inputs"], "output_names": ["outputs"]}
        torch.onnx.export(
            network.eval(), example, scratch, dynamic_axes=axes, dynamo=False, **names
        )
