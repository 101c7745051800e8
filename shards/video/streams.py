"""Open a file, a pipe or a network address, and never wait for ever on the last two."""

import os
import re
import select
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager
from pathlib import Path
from typing import TypeVar

import av
from av.container import InputContainer

from wince.shards.plumbing.errors import InputError

SILENCE_S = 15.0
T = TypeVar("T")


class Pipe:
    """FFmpeg's own timeout cannot interrupt a read from a pipe. Here silence reads as the end."""

    def __init__(self, descriptor: int) -> None:
        self.descriptor, self.silent = descriptor, False

    def read(self, size: int) -> bytes:
        self.silent = self.silent or not select.select([self.descriptor], [], [], SILENCE_S)[0]
        return b"" if self.silent else os.read(self.descriptor, size)


class Source:
    """A str is an address. Demuxers pass a timeout on as an error or as a plain end, so each wait is timed."""

    def __init__(self, media: Path | str) -> None:
        self.media, self.silent = media, False
        self.file = media if isinstance(media, Path) and media.is_file() else None

    @contextmanager
    def open(self) -> Iterator[InputContainer]:
        # An absolute path keeps FFmpeg from reading a name such as "rtp:x.mp4" as an address.
        address = str(self.media.absolute()) if isinstance(self.media, Path) else self.media
        with ExitStack() as stack:
            source: str | Pipe = address
            if pipe := re.fullmatch(r"pipe:(\d*)", address):
                source = Pipe(int(pipe[1] or 0))
            elif isinstance(self.media, Path) and self.media.is_fifo():
                source = Pipe(os.open(address, os.O_RDONLY | os.O_NONBLOCK))
                stack.callback(os.close, source.descriptor)
            timeout = SILENCE_S if isinstance(self.media, str) and not pipe else None
            container = self._timed(lambda: av.open(source, "r", metadata_errors="replace", timeout=timeout))
            yield stack.enter_context(container)

    def packets(self, container: InputContainer, stream: av.VideoStream) -> Iterator[av.Packet]:
        """They end at a silence, so that the frames that did arrive are read before `check_heard` reports it."""
        packets = container.demux(stream)
        try:
            while (packet := self._timed(lambda: next(packets, None))) is not None:
                yield packet
        except av.FFmpegError:
            if not self.silent:
                raise

    def check_heard(self) -> None:
        if self.silent:
            raise InputError(f"{self.media}: nothing arrived for {SILENCE_S:g} s. Check the sender, and start again.")

    def _timed(self, wait: Callable[[], T]) -> T:
        start = time.monotonic()
        try:
            return wait()
        finally:
            self.silent |= not self.file and time.monotonic() - start >= SILENCE_S
