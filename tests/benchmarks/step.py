"""One training step, tuned against plain, with the same arithmetic. It needs torch and nothing else.

python -m tests.benchmarks.step
"""

import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.benchmarks.timing import side_by_side
from tests.plain_i3d import PlainWsda
from trainer.memory import keep_freed_memory
from trainer.models.i3d import I3D

SMALL = {"inputs": 2, "width": 0.25, "time_kernels": (1, 1, 3, 3, 1), "time_strides": (1, 1, 1), "blocks": 4}


def stepper(shape, clip, device, tuned, bf16=False, compiled=False):
    model = PlainWsda(**shape)
    if tuned:
        model.backbone = I3D(**shape)
    model.to(device)
    if compiled:
        model.backbone.compile(mode="reduce-overhead")
    optimizer = torch.optim.SGD(model.parameters(), 1e-3, momentum=0.9)
    clips, half = torch.randn(clip, device=device), clip[0] // 2
    labels = torch.rand(half, 64, device=device), torch.rand(clip[0] - half, device=device)

    def step():
        with torch.autocast(device, torch.bfloat16, enabled=bf16):
            loss = sum(model.terms(clips, *labels, strength=0.5))
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()

    return step


def main():
    if torch.cuda.is_available():
        paper = ({}, (8, 3, 64, 224, 224), "cuda")
        sides = {
            "wince, bf16": stepper(*paper, tuned=True, bf16=True),
            "plain, defaults": stepper(*paper, tuned=False),
            "plain, bf16": stepper(*paper, tuned=False, bf16=True),
            "wince, bf16, compiled": stepper(*paper, tuned=True, bf16=True, compiled=True),
        }
        side_by_side(f"Step, paper shape, {torch.cuda.get_device_name()}", sides, repeats=20, warm=3)
        return
    keep_freed_memory()
    square = (
        torch.randn(1, 256, 16, 28, 28).contiguous(memory_format=torch.channels_last_3d),
        torch.randn(256, 256, 3, 3, 3),
    )
    (seconds,) = side_by_side(
        "Peak", {"one large convolution": lambda: torch.conv3d(*square, padding=1)}, 5, warm=1
    ).values()
    print(f"  {2 * square[0].numel() * 256 * 27 / seconds / 1e9:.0f} GFLOP/s")
    for name, shape, clip, repeats in (
        ("small", SMALL, (20, 2, 8, 64, 64), 15),
        ("paper", {}, (2, 3, 64, 224, 224), 3),
    ):
        sides = {side: stepper(shape, clip, "cpu", tuned=side == "wince") for side in ("wince", "plain")}
        with FlopCounterMode(display=False) as counter:
            sides["plain"]()
        sides["wince"]()
        seconds = side_by_side(f"Step, {name} shape {clip}, fp32", sides, repeats)
        print("  GFLOP/s:", {side: round(counter.get_total_flops() / taken / 1e9) for side, taken in seconds.items()})


if __name__ == "__main__":
    main()
