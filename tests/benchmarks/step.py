"""One training step, tuned against plain, with the same arithmetic. It needs torch and nothing else.

python -m tests.benchmarks.step
"""

from contextlib import ExitStack
from functools import cache, partial
from multiprocessing import get_context

import torch
from torch.utils.flop_counter import FlopCounterMode

from tests.benchmarks.timing import side_by_side
from tests.plain_i3d import PlainWsda
from wince.trainer.models.i3d.inception import I3D
from wince.trainer.parallel.memory import avoid_page_faults

SMALL = {"inputs": 2, "width": 0.25, "time_kernels": (1, 1, 3, 3, 1), "time_strides": (1, 1, 1), "blocks": 4}
SHAPES = {"small": (SMALL, (20, 2, 8, 64, 64), 10), "paper": ({}, (2, 3, 64, 224, 224), 1)}
ALLOCATORS = {"wince": avoid_page_faults, "plain": None, "plain, wince's allocator": avoid_page_faults}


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


def on_gpu():
    paper = ({}, (8, 3, 64, 224, 224), "cuda")
    sides = {
        "wince, bf16": stepper(*paper, tuned=True, bf16=True),
        "plain, defaults": stepper(*paper, tuned=False),
        "plain, bf16": stepper(*paper, tuned=False, bf16=True),
        "wince, bf16, compiled": stepper(*paper, tuned=True, bf16=True, compiled=True),
    }
    side_by_side(f"Step, paper shape, {torch.cuda.get_device_name()}", sides, repeats=20, warm=3)


@cache
def _own_stepper(name, tuned):
    return stepper(*SHAPES[name][:2], "cpu", tuned)


def _step(name, tuned, count):
    for _ in range(count):
        _own_stepper(name, tuned)()


def on_cpu():
    """Each side has a process of its own, because the allocator's settings are a process's."""
    x = torch.randn(1, 256, 16, 28, 28).contiguous(memory_format=torch.channels_last_3d)
    filters = torch.randn(256, 256, 3, 3, 3)
    (seconds,) = side_by_side("Peak", {"a large convolution": lambda: torch.conv3d(x, filters, padding=1)}, 9).values()
    print(f"  {2 * x.numel() * 256 * 27 / seconds / 1e9:.0f} GFLOP/s")
    for name, (shape, clip, count) in SHAPES.items():
        with FlopCounterMode(display=False) as counter, torch.device("meta"):
            PlainWsda(**shape).backbone(torch.empty(clip)).sum().backward()
        with ExitStack() as stack:
            sides = {}
            for side, allocator in ALLOCATORS.items():
                process = stack.enter_context(get_context("spawn").Pool(1, allocator))
                sides[side] = partial(process.apply, _step, (name, side == "wince", count))
            seconds = side_by_side(f"{count} steps, {name} shape {clip}, fp32", sides, repeats=4, warm=1)
        print("  GFLOP/s:", {side: round(count * counter.get_total_flops() / s / 1e9) for side, s in seconds.items()})


main = on_gpu if torch.cuda.is_available() else on_cpu

if __name__ == "__main__":
    main()
