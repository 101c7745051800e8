"""Run one function over many recordings, a process per core, surviving the ones that fail."""

import multiprocessing
import os
import signal
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import FIRST_COMPLETED, ProcessPoolExecutor, wait
from concurrent.futures.process import BrokenProcessPool
from contextlib import suppress
from typing import Any, TypeVar

import cv2

from wince.shards.plumbing.errors import InputError

Item = TypeVar("Item")
Result = TypeVar("Result")
_work: Callable[[Any], Any]
_busy = _interrupted = False


def cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def die_with_parent() -> None:
    """End this process soon after its parent ends, even by SIGKILL, so that nothing is left running."""

    def watch(parent: int) -> None:
        while os.getppid() == parent:
            time.sleep(0.1)
        os._exit(1)

    threading.Thread(target=watch, args=(os.getppid(),), daemon=True).start()


def each(
    work: Callable[[Item], Result], items: Sequence[Item], on_wait: Callable[[], object] = lambda: None
) -> Iterator[Result | InputError]:
    """Results as they finish. Workers are forked, so `work` may be a closure and imports are paid once."""
    cv2.setNumThreads(1)  # Before the fork: a child would wait for ever on the threads of OpenCV's pool.
    context, count = multiprocessing.get_context("fork"), min(cores(), len(items))
    pool = ProcessPoolExecutor(count, context, initializer=_start, initargs=(work,))
    waiting, running, others = list(reversed(items)), set[Any](), set(multiprocessing.active_children())
    try:
        while waiting or running:
            while waiting and len(running) < 2 * count:
                running.add(pool.submit(_call, waiting.pop()))
            on_wait()
            done, running = wait(running, timeout=0.2, return_when=FIRST_COMPLETED)
            yield from (future.result() for future in done)
        on_wait()
    except BrokenProcessPool:
        raise ChildProcessError("a worker was killed, perhaps for lack of memory. Run it again.") from None
    finally:
        for worker in set(multiprocessing.active_children()) - others if running else ():
            assert worker.pid
            with suppress(ProcessLookupError):
                os.kill(worker.pid, signal.SIGINT)
        pool.shutdown()


def beside(work: Callable[[], Result], meanwhile: Callable[[], object] | None) -> Result:
    """Do `work` in another process while this one calls `meanwhile` over and over; without that, do it here."""
    (result,) = each(lambda _: work(), [None], meanwhile) if meanwhile else [work()]
    if isinstance(result, InputError):
        raise result
    return result


def _start(work: Callable[[Any], Any]) -> None:
    global _work
    _work = work
    signal.signal(signal.SIGINT, _interrupt)
    die_with_parent()


def _interrupt(*_: object) -> None:
    """Unwind the item in hand, which removes its partial files. A second signal must not cut that short."""
    global _interrupted
    first, _interrupted = not _interrupted, True
    if first and _busy:
        raise KeyboardInterrupt


def _call(item: Any) -> Any:
    global _busy
    try:
        _busy = True
        if _interrupted:  # The pool cannot take back the items that it has queued.
            raise KeyboardInterrupt
        return caught(_work, item)
    finally:
        _busy = False


def caught(work: Callable[[Item], Result], item: Item) -> Result | InputError:
    try:
        return work(item)
    except InputError as error:
        return error
