"""Add up a small tensor over all ranks, which BatchNorm does dozens of times a step.

Gloo takes over a millisecond for each, so CPU ranks on one machine use shared memory instead.
"""

import os
import platform
from pathlib import Path

import numpy as np
import torch
import torch.distributed as dist
from torch import Tensor

SLOT = 4096
_boards: list["Board"] = []


class Board:
    """A slot per rank: its values, then the number of the sum. Two sets alternate, so none is reused too soon."""

    def __init__(self, path: Path, rank: int, size: int) -> None:
        shape, self.rank, self.turn = (2, size, SLOT + 1), rank, 0
        if rank == 0:
            path.write_bytes(np.zeros(shape).tobytes())
        dist.barrier()
        self.slots = np.asarray(np.memmap(path, np.float64, "r+", shape=shape))
        dist.barrier()
        path.unlink(missing_ok=True)

    def add_up(self, values: Tensor) -> Tensor:
        self.turn += 1
        slots, count = self.slots[self.turn % 2], values.numel()
        slots[self.rank, :count] = values.flatten().numpy()
        slots[self.rank, -1] = self.turn
        while slots[:, -1].min() < self.turn:
            os.sched_yield()
        return torch.from_numpy(slots[:, :count].sum(axis=0)).to(values.dtype).view(values.shape)


def share_memory(path: Path, rank: int, size: int) -> None:
    """Only x86 promises that other cores see the values before the number that follows them."""
    if platform.machine() == "x86_64":
        _boards.append(Board(path, rank, size))


def summed(values: Tensor) -> Tensor:
    if _boards and values.numel() <= SLOT:
        return _boards[0].add_up(values)
    dist.all_reduce(values)
    return values
