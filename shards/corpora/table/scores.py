"""Scores that cannot be right: off the scale, a code for "missing", or above the worst of their surroundings."""

import math
import re
from bisect import bisect_left
from collections.abc import Iterator

import numpy as np

from wince.shards.plumbing.errors import InputError
from wince.shards.recordings.recording import Scale
from wince.shards.tables.sheets import NUMBER

FAR = 3
"""A score is far from the others when it is over this many times the size of the largest."""
MOST_CODES = 6
SHORTEST_TOP = 6
"""Small scores are judged as if they reached this, since most of a study may be without pain."""
CODE = re.compile(r"(\d)\1+|9+[6-8]")


def parse_scale(text: str) -> Scale:
    ends = [end.strip() for end in text.replace("\N{MINUS SIGN}", "-").split(":")]
    if len(ends) == 2 and all(map(NUMBER.fullmatch, ends)):
        low, high = (float(end.replace(",", ".")) for end in ends)
        if -math.inf < low < high < math.inf:
            return Scale(low=low, high=high)
    raise InputError(f"--scale {text}: write the lowest possible score and then the highest, such as --scale 0:10.")


def doubtful(scores: np.ndarray, scale: Scale | None) -> dict[float, str]:
    """Which of the distinct scores are refused, each with the cause and the remedy."""
    if scale:
        outside = (scores < scale.low) | (scores > scale.high)
        causes = {f"is outside the scale {scale.low:g}:{scale.high:g}": scores[outside]}
    else:
        # Each kind of code is looked for without the other, which would distort the scale.
        negative = _negative_codes(np.setdiff1d(scores, _far(scores)))
        causes = {
            "is negative, unlike the rest": negative,
            "lies far from the other scores": _far(np.setdiff1d(scores, negative)),
        }
    remedy = "If it means 'missing', leave the cell empty. If it is a score, give the whole scale as --scale LOW:HIGH."
    messages = ((f"{cause}. {remedy}", refused) for cause, refused in causes.items())
    return {score: message for message, refused in messages for score in refused.tolist()}


def _negative_codes(scores: np.ndarray) -> np.ndarray:
    """One negative value, or a few whole ones. A scale with two sides has about as many on each."""
    negative = scores[scores < 0]
    if (negative % 1).any():
        two_sided = len(negative) > 1 or np.abs(scores).max() <= 1
    else:
        reach, top = -negative.min(initial=0), scores.max(initial=0)
        balanced = len(negative) > max(1, (scores > 0).sum() / 2) and top / 2 <= reach <= max(2 * top, len(negative))
        two_sided = len(negative) > MOST_CODES or ((len(negative) > 3 or balanced) and -negative.max() <= reach / 2)
    return negative[:0] if two_sided or len(negative) == len(scores) else negative


def _far(scores: np.ndarray) -> np.ndarray:
    """The few values beyond a wide gap."""
    by_size = scores[np.argsort(np.abs(scores))]
    for cut in range(max(1, len(scores) - MOST_CODES), len(scores)):
        near, far = by_size[:cut], np.abs(by_size[cut:])
        own_scale = near.min() < 0 or ((near > 0) & (near < 1)).sum() > 1
        top = max(abs(near[-1]), 1 if own_scale else SHORTEST_TOP)
        # Up to 100 it may be a rare high mark on a 0-100 line, unless the rest fill a short scale.
        short_scale = top <= 10 and len(near) >= 3 and (near % 5).any()
        stray = (far[0] > 100 or short_scale) if len(far) <= 2 else far[0] > 100 and np.ptp(far) < 10
        if far[0] > FAR * top and (stray or all(CODE.fullmatch(f"{size:g}") for size in far)):
            return by_size[cut:]
    return scores[:0]


def above_their_surroundings(spans_N3: np.ndarray) -> Iterator[tuple[int, int]]:
    """(inner, outer) for each row of (start, end, score) that scores above one which contains it."""
    # Of the spans begun so far, those that no other both outlasts and undercuts. Ends and scores rise together.
    stairs: list[tuple[float, float, int]] = []
    for index in np.lexsort((spans_N3[:, 2], -spans_N3[:, 1], spans_N3[:, 0])).tolist():
        _, end, score = spans_N3[index].tolist()
        first = at = bisect_left(stairs, (end,))
        if at < len(stairs) and stairs[at][1] <= score:
            if stairs[at][1] < score:
                yield index, stairs[at][2]
            continue
        while first and stairs[first - 1][1] >= score:
            first -= 1
        stairs[first:at] = [(end, score, index)]
