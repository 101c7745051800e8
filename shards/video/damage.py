"""Decode packets into frames in the order shown, keeping the place of each frame that damage spoils.

A frame may be built on any packet since the last key frame, so a bad packet spoils all from there to the next one.
"""

import math
from collections import deque
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

import av

DEEPEST_REORDERING = 16
SILENT_CODECS = {"hevc", "mjpeg"}
"""They paper over damage without flagging the frame, unless told to fail."""


class NeedsOneThread(Exception):
    """Threads report an error some packets late, so they cannot say which packet was bad."""


@dataclass
class Group:
    """The packets from one key frame up to the next."""

    number: int
    first_bad: float = math.inf


@dataclass(eq=False)
class Slot:
    """A packet, and the frame that it gave."""

    number: int
    group: Group
    stamp: int | None
    duration: int
    hidden: bool
    """It has no place of its own to keep: an edit list leaves it out, or it is a packet's second frame."""
    frame: av.VideoFrame | None = None

    @property
    def place(self) -> tuple[int, float]:
        return self.group.number, math.inf if self.stamp is None else self.stamp


class Decoder:
    """`stamped` says that packets carry the times at which they are shown."""

    def __init__(self, stream: av.VideoStream, stamped: bool, threads: int) -> None:
        self.codec, self.stamped, self.threads = stream.codec_context, stamped, threads
        self.codec.thread_type, self.codec.thread_count = "AUTO", threads
        if threads > 1 or self.codec.codec.canonical_name in SILENT_CODECS:
            self.codec.options = {"err_detect": "explode"}
        self.sent: dict[int | None, Slot] = {}
        """By pts, the packets whose frames have not come out."""
        self.held: deque[Slot] = deque()
        self.spoiling = False
        self.ends_badly = False
        """The very last packet was damaged."""
        self.last_bad = -math.inf

    def slots(self, packets: Iterable[av.Packet]) -> Iterator[Slot]:
        """A spoiled slot has no frame."""
        slot = Slot(-1, Group(0), None, 0, True)
        for number, packet in enumerate(packet for packet in packets if packet.size):
            if packet.is_keyframe and slot.group.first_bad < math.inf:
                self._decode(None, slot)
                self.codec.flush_buffers()  # After an error, some decoders refuse every later packet.
            group = Group(slot.group.number + 1) if packet.is_keyframe else slot.group
            slot = Slot(number, group, packet.pts if self.stamped else None, packet.duration or 0, packet.is_discard)
            if not self.stamped:
                packet.pts = number  # It comes back on the packet's frame.
            self.sent[packet.pts] = slot
            self._decode(packet, slot)
            yield from self._settled()
        self._decode(None, slot)
        self._give_up(math.inf)
        self.ends_badly = self.last_bad == slot.number
        yield from self._settled()

    def _decode(self, packet: av.Packet | None, slot: Slot) -> None:
        if packet is not None and packet.is_corrupt:
            self._blame(slot)
        try:
            frames = self.codec.decode(packet)
        except av.error.MemoryError:
            raise
        except av.FFmpegError:
            self._blame(slot)
            return
        for frame in frames:
            own = self.sent.pop(frame.pts, None) or Slot(slot.number, slot.group, None, 0, hidden=True)
            own.frame, own.stamp = frame, frame.pts if self.stamped else None
            if frame.is_corrupt:
                self._blame(own)
            self._give_up(own.group.number, own.stamp)
            self.held.append(own)

    def _blame(self, slot: Slot) -> None:
        if self.threads > 1:
            raise NeedsOneThread
        # Without stamps, nothing says which of the frames still in the decoder are shown before it.
        unsure = [] if self.stamped else [other.number for other in self.sent.values() if other.group is slot.group]
        slot.group.first_bad = min(slot.group.first_bad, slot.number, *unsure)
        self.last_bad = max(self.last_bad, slot.number)

    def _give_up(self, group: float, stamp: int | None = None) -> None:
        """Packets to be shown before this place will give no frame now."""
        place = group, -math.inf if stamp is None else stamp
        lost = sorted((pts for pts, slot in self.sent.items() if slot.place < place), key=lambda k: self.sent[k].place)
        for slot in map(self.sent.pop, lost):
            if not slot.hidden:
                self.held.append(slot)
                if self.codec.codec.canonical_name == "av1":  # Each packet shows a frame, and junk is skipped quietly.
                    self._blame(slot)

    def _settled(self) -> Iterator[Slot]:
        """A frame waits for those decoded before it but shown after it, in which damage may yet be found."""
        while self.held:
            slot = self.held[0]
            spoiled = slot.number >= slot.group.first_bad or (not slot.frame and slot.group.first_bad < math.inf)
            waits = any(other.number < slot.number and not other.hidden for other in self.sent.values())
            if waits and not spoiled and len(self.held) <= DEEPEST_REORDERING:
                return
            self.held.popleft()
            if slot.frame is None and self.threads > 1:
                raise NeedsOneThread
            self.spoiling = spoiled or (self.spoiling and not (slot.frame and slot.frame.key_frame))
            if self.spoiling:
                slot.frame = None
            # Some undamaged packets show nothing, such as a frame's second field.
            if slot.frame or (self.spoiling and not slot.hidden):
                yield slot
