"""Pass a long clip through a layer piece by piece, with the result of a single pass."""

from collections.abc import Callable, Iterable, Iterator

import torch
from torch import Tensor

Context = tuple[int, int]
"""How many of a piece's first and last steps belong to its neighbours. They stand in for padding."""


def in_pieces(
    layer: Callable[[Tensor, Context], Tensor], pieces: Iterable[Tensor], reach: Context, stride: int, least: int
) -> Iterator[Tensor]:
    """Pieces follow each other along axis 2. The layer waits for `least` new steps, and for its `reach` after them.

    Overlapping whole networks instead would compute their whole receptive field twice.
    """
    (before, after), held, context = reach, list[Tensor](), 0
    for piece in pieces:
        held.append(piece)
        new = (sum(part.shape[2] for part in held) - context - after) // stride * stride
        if new >= max(least, before):
            x, end = _joined(held), context + new
            held = [x[:, :, end - before :].clone()] if x.shape[2] > end - before else []
            yield layer(x[:, :, : end + after], (context, after))
            context = before
    if sum(part.shape[2] for part in held) > context:
        yield layer(_joined(held), (context, 0))


def _joined(pieces: list[Tensor]) -> Tensor:
    """Channels stay last."""
    return pieces[0] if len(pieces) == 1 else torch.cat([x.movedim(1, -1) for x in pieces], dim=1).movedim(-1, 1)
