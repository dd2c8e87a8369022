"""What training any of the networks takes. A GPU is used if there is one."""

import os
import time
import warnings
from collections.abc import Callable, Iterable, Iterator
from pathlib import Path
from typing import Any, TypeVar

import numpy as np
import onnx
import torch
from onnx import numpy_helper
from torch import Tensor, nn
from torch.utils.data import DataLoader, IterableDataset, get_worker_info

from tetherfold.formats.files import replacing

Batch = TypeVar("Batch")
DEVICE = torch.device("cuda" if torch.cuda.is_available() else "cpu")
ON_GPU = DEVICE.type == "cuda"
HELPERS = len(os.sched_getaffinity(0)) - 1 if ON_GPU else 0
"""How many cores feed a GPU. Without one, a job keeps to its own core."""
_DECAY, _MOMENTUM = 0.03, 0.93


def mixed_precision() -> torch.autocast:
    """Twice as fast where the processor has bfloat16, and very slow where it does not."""
    has_bfloat16 = ON_GPU or torch.cpu._is_avx512_bf16_supported()
    return torch.autocast(DEVICE.type, torch.bfloat16, enabled=has_bfloat16)


class _Stream(IterableDataset):
    def __init__(self, draw: Callable[[np.random.Generator], Iterator[Any]], seed: int) -> None:
        self._draw, self._seed = draw, seed

    def __iter__(self) -> Iterator[Any]:
        worker = get_worker_info()
        return self._draw(np.random.default_rng([self._seed, worker.id if worker else 0]))


def stream(
    draw: Callable[[np.random.Generator], Iterator[Any]], seed: int, share: float = 1.0
) -> Iterable[Any]:
    """Endless batches with their arrays as tensors, drawn by this share of the helping cores."""
    workers = round(share * HELPERS)
    return DataLoader(_Stream(draw, seed), None, num_workers=workers, pin_memory=ON_GPU)


def on_device(batch: dict[str, Tensor]) -> dict[str, Tensor]:
    moved = {name: values.to(DEVICE, non_blocking=True) for name, values in batch.items()}
    return {name: v.float() if v.is_floating_point() else v for name, v in moved.items()}


class _Muon(torch.optim.Optimizer):
    """Momentum made orthogonal (Jordan and others, 2024), scaled to share AdamW's rate.

    PyTorch's own takes one matrix at a time, which for our many small ones costs more than the
    network. Here each group holds the matrices of one shape.
    """

    @torch.no_grad()
    def step(self) -> None:
        for group in self.param_groups:
            weights = group["params"]
            gradients = torch.stack([weight.grad for weight in weights]).flatten(2)
            momentum = group.setdefault("momentum", torch.zeros_like(gradients))
            x = gradients.lerp(momentum.lerp_(gradients, 1 - _MOMENTUM), _MOMENTUM)
            is_tall = x.shape[1] > x.shape[2]
            x = x.mT if is_tall else x
            x = x / (x.norm(dim=(1, 2), keepdim=True) + 1e-9)
            for _ in range(5):
                gram = x @ x.mT
                polynomial = torch.baddbmm(gram, gram, gram, beta=-4.775, alpha=2.0315)
                x = torch.baddbmm(x, polynomial, x, beta=3.4445)
            moves = (x.mT if is_tall else x).reshape(-1, *weights[0].shape).unbind()
            torch._foreach_mul_(weights, 1 - group["lr"] * _DECAY)
            torch._foreach_add_(weights, moves, alpha=-0.2 * group["lr"] * x.shape[2] ** 0.5)


def optimise(
    network: nn.Module,
    loss_of: Callable[[Batch], Tensor],
    batches: Iterable[Batch],
    steps: int,
    rate: float,
) -> None:
    """With a rate that rises briefly, holds, and falls to nothing over `steps` batches."""
    torch.set_float32_matmul_precision("high" if ON_GPU else "highest")
    matrices: dict[tuple[int, ...], list[Tensor]] = {}
    others: list[Tensor] = []
    for name, weight in network.to(DEVICE).train().named_parameters():
        is_hidden = weight.ndim > 1 and min(weight.shape[:2]) >= 32 and "last" not in name
        (matrices.setdefault(weight.shape, []) if is_hidden else others).append(weight)
    optimisers = (
        _Muon([{"params": group} for group in matrices.values()] or [{"params": []}], {"lr": rate}),
        torch.optim.AdamW(others, rate, (0.9, 0.98), weight_decay=0, fused=True),
    )[not matrices :]
    losses, start = [], time.monotonic()
    for step, batch in zip(range(steps), batches):
        loss = loss_of(batch)
        network.zero_grad()
        loss.backward()
        nn.utils.clip_grad_norm_(network.parameters(), 1.0)
        for optimiser in optimisers:
            for group in optimiser.param_groups:
                group["lr"] = rate * _schedule(step, steps)
            optimiser.step()
        losses.append(loss.detach())
        if (step + 1) % max(steps // 40, 1) == 0:
            mean, seconds = torch.stack(losses).mean().item(), time.monotonic() - start
            print(f"step {step + 1} of {steps}: loss {mean:.4f}, {seconds:.0f} s", flush=True)
            losses.clear()
    network.eval()


def _schedule(step: int, steps: int) -> float:
    return min((step + 1) / (0.02 * steps), 1, (1 - step / steps) / 0.7)


def export(network: nn.Module, example: dict[str, Tensor], path: Path) -> None:
    """As ONNX, with weights stored in half precision. Axes of 7 or 30 in `example` take any size."""
    free = {7: "templates", 30: "length"}
    axes = {
        name: {axis: free[size] for axis, size in enumerate(values.shape) if size in free}
        for name, values in example.items()
    }
    with replacing(path) as scratch, warnings.catch_warnings(action="ignore"):
        options = {"input_names": list(example), "dynamic_axes": axes, "opset_version": 20}
        torch.onnx.export(
            network.cpu().eval(), (*example.values(),), scratch, dynamo=False, **options
        )
        model = onnx.load(scratch)
        for weight in model.graph.initializer:
            values, name = numpy_helper.to_array(weight), weight.name
            if values.dtype == np.float32 and values.size > 1000:
                weight.CopyFrom(numpy_helper.from_array(values.astype(np.float16), f"{name}.half"))
                widen = onnx.helper.make_node(
                    "Cast", [weight.name], [name], to=onnx.TensorProto.FLOAT
                )
                model.graph.node.insert(0, widen)
        onnx.save(model, scratch, "protobuf")
