"""The processes of one run: how they meet, share work, and end together."""

import os
import sys
import tempfile
import threading
import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import cache
from pathlib import Path
from typing import Any, NoReturn, TypeVar

import psutil
import torch
import torch.distributed as dist
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.shards.plumbing.workers import cores, die_with_parent
from wince.trainer.parallel.memory import avoid_page_faults

Item = TypeVar("Item")
Result = TypeVar("Result")
HEARTBEAT_S, SILENCE_S = 2, 40
_leaving, _threads, _leftovers = threading.Event(), list[threading.Thread](), list[Path]()


@dataclass(frozen=True)
class Ranks:
    rank: int
    size: int
    device: torch.device

    @property
    def leads(self) -> bool:
        """Rank 0 alone touches the run folder, MLflow and the terminal."""
        return self.rank == 0

    def rows(self, count: int) -> slice:
        return slice(count * self.rank // self.size, count * (self.rank + 1) // self.size)

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> list[Result]:
        """Each item is worked on by one rank; every rank gets all results, or the same error."""
        if self.size == 1:
            return [work(item) for item in items]
        mine: list[Result] | InputError | OSError
        try:
            mine = [work(item) for item in items[self.rank :: self.size]]
        except (InputError, OSError) as error:
            mine = error
        shares: list[Any] = [None] * self.size
        dist.all_gather_object(shares, mine)
        if errors := [share for share in shares if isinstance(share, InputError | OSError)]:
            raise errors[0]
        return [shares[index % self.size][index // self.size] for index in range(len(items))]

    def first(self, work: Callable[[], Result]) -> Result:
        """Rank 0's result, on every rank."""
        return self.map(lambda _: work(), [None])[0]

    def whole_batch(self, mine: dict[str, Tensor], count: int) -> dict[str, Tensor]:
        """All ranks' outputs, with gradients through this rank's. Every rank then computes the same loss."""
        if self.size == 1:
            return mine
        local, rows = torch.cat([output.flatten(1) for output in mine.values()], dim=1), self.rows(count)
        whole = local.new_zeros(count, local.shape[1])
        whole[rows] = local.detach()
        dist.all_reduce(whole)
        # DeepSpeed averages the ranks' gradients, and these parts have to add up.
        whole[rows] += self.size * (local - local.detach())
        parts = whole.split([output[0].numel() for output in mine.values()], dim=1)
        return {name: part.reshape(count, *mine[name].shape[1:]) for name, part in zip(mine, parts, strict=True)}


def best_device(index: int = 0) -> torch.device:
    use_gpu = torch.cuda.is_available() and os.environ.get("DS_ACCELERATOR") != "cpu"
    return torch.device("cuda", index) if use_gpu else torch.device("cpu")


@cache
def join(launched: bool) -> Ranks:
    """Join the ranks that a launcher started, or stand alone. On one machine nothing listens beyond loopback."""
    avoid_page_faults()
    env = os.environ
    if not launched or "RANK" not in env:
        env.update(RANK="0", LOCAL_RANK="0", WORLD_SIZE="1", LOCAL_SIZE="1")
    else:
        die_with_parent()
    rank, size = int(env["RANK"]), int(env["WORLD_SIZE"])
    local_size = int(env.get("LOCAL_SIZE") or env.get("LOCAL_WORLD_SIZE") or 1)
    device = best_device(int(env["LOCAL_RANK"]))
    env.setdefault("DS_ACCELERATOR", device.type)
    if device.type == "cuda":
        torch.cuda.set_device(device)
    if "OMP_NUM_THREADS" not in env:
        torch.set_num_threads(max(1, min(torch.get_num_threads(), cores() // local_size)))
    if size == local_size:
        for variable in ("GLOO_SOCKET_IFNAME", "NCCL_SOCKET_IFNAME"):
            env.setdefault(variable, "lo0" if sys.platform == "darwin" else "lo")
    store = _store(rank, size, local_size)
    dist.init_process_group("nccl" if device.type == "cuda" else "gloo", store=store, rank=rank, world_size=size)
    if size > 1:
        _watch_the_others(store, rank, size)
    return Ranks(rank, size, device)


def _store(rank: int, size: int, local_size: int) -> dist.Store:
    """Torch's usual store listens on every interface and asks DNS about its clients, so only clusters get it."""
    if size == 1:
        return dist.HashStore()
    if size > local_size:
        return dist.TCPStore(os.environ["MASTER_ADDR"], int(os.environ["MASTER_PORT"]), size, rank == 0)
    _leftovers.append(path := _meeting_place())
    return dist.FileStore(str(path), size)


def _meeting_place() -> Path:
    """A path that the ranks of one launcher agree on."""
    folder = Path(tempfile.gettempdir(), f"wince-{os.getuid()}")
    folder.mkdir(mode=0o700, exist_ok=True)
    if folder.stat().st_uid != os.getuid():
        raise InputError(f"{folder}: it belongs to someone else. Set TMPDIR to a folder of your own.")
    launcher = psutil.Process().parent()
    assert launcher
    name = f"{launcher.pid}-{int(launcher.create_time())}-{os.environ.get('MASTER_PORT')}"
    return folder / name


def _watch_the_others(store: dist.Store, rank: int, size: int) -> None:
    """A node that freezes or loses its link closes no socket, and a collective would wait on it for ever."""
    neighbour, heard = (rank + 1) % size, [time.monotonic()]

    def beat() -> None:
        last = 0
        while not _leaving.is_set():
            try:
                store.add(f"alive/{rank}", 1)
                if (count := store.add(f"alive/{neighbour}", 0)) != last:
                    last, heard[0] = count, time.monotonic()
            except RuntimeError:
                return
            _leaving.wait(HEARTBEAT_S)

    def watch() -> None:  # Apart from `beat`, which blocks when the store's own node is the one lost.
        while time.monotonic() - heard[0] < SILENCE_S:
            if _leaving.wait(1):
                return
        print(f"Rank {neighbour} has been silent for {SILENCE_S} s. Run the command again to resume.", file=sys.stderr)
        os._exit(1)

    _threads.extend(threading.Thread(target=task, daemon=True) for task in (beat, watch))
    for thread in _threads:
        thread.start()


def leave(ranks: Ranks) -> NoReturn:
    """End the processes together, so that no rank takes another's exit for its death."""
    ranks.first(lambda: None)
    _leaving.set()
    for thread in _threads:
        thread.join()
    ranks.first(lambda: None)
    dist.destroy_process_group()
    for path in _leftovers:
        path.unlink(missing_ok=True)
    sys.stdout.flush()
    os._exit(0)  # A native thread that wakes while Python shuts down aborts the process, and fails a finished job.
