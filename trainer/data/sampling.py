"""Which spans make up each batch. A batch depends on the seed and the step, never on the number of ranks."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace
from typing import NamedTuple

import numpy as np

from wince.shards.store.format import Shard
from wince.trainer.config.settings import Config
from wince.trainer.data.job import TrainingData
from wince.trainer.data.series import NO_BAGS, Bags, Series

WINDOW_STRIDE = 8
HELD_TICKS, HELD_CALM = 4, 0.3
NEARLY_CALM = 0.5
FROZEN = 0.7
"""The share of held spans that repeat their peak. The rest play as they are, with the peak as the reference."""
Window = tuple[int, int]
"""A pool's recording, and one of its windows."""


class Peak(NamedTuple):
    tick: int
    level: float


@dataclass(frozen=True, kw_only=True)
class Span:
    series: Series
    is_source: bool
    ticks: np.ndarray
    """The recording's ticks in the order shown. Past its end, the last one repeats."""
    seen: np.ndarray
    bags: Bags
    """Counted from the start of the span."""
    ceiling: np.ndarray
    reference: slice | None
    """The part of the span whose mean stands in for the person's own face; None for the recording's median."""
    stranger: Shard
    """Any training recording, whose face augmentation may blend in."""
    seed: int


@dataclass(frozen=True)
class Draw:
    pool: "Pool"
    window: Window
    held: bool
    seed: int


class Pool:
    """One domain's windows: its bags if it has them, or else evenly spaced stretches of usable frames."""

    def __init__(self, series: list[Series], config: Config, span: int, is_source: bool) -> None:
        self.series, self.span, self.is_source = series, span, is_source
        self.ceilings = [one.bags.ceiling(len(one)) if config.loss.ceiling else None for one in series]
        self.windows = [self._windows(one, ceiling) for one, ceiling in zip(series, self.ceilings, strict=True)]
        self.owner = np.repeat(np.arange(len(series)), [len(windows) for windows in self.windows])
        self.first = np.searchsorted(self.owner, np.arange(len(series)))
        labels = np.concatenate([windows.label for windows in self.windows])
        _, level, counts = np.unique(labels.round(), return_inverse=True, return_counts=True)
        self.cumulative = np.cumsum(counts[level] ** -(0.0 if is_source else config.balance))
        self.strong = max(min(labels.max() - 0.5, np.quantile(labels, 0.9)), labels.min() + 0.5)
        self.has_calm = np.abs(labels).min() <= NEARLY_CALM

    def _windows(self, series: Series, ceiling: np.ndarray | None) -> Bags:
        if len(series.bags):
            return series.bags if ceiling is None else series.bags.narrowed(ceiling, series.timeline.seen)
        usable = series.truth if np.isfinite(series.truth).any() else np.where(series.timeline.seen, 0, np.nan)
        length = min(len(series), max(1, self.span - WINDOW_STRIDE + 1))
        start = np.unique(np.arange(0, len(series), min(WINDOW_STRIDE, length)).clip(max=len(series) - length))
        windows = Bags(start, start + length, np.zeros(len(start)))
        windows = replace(windows, label=windows.peaks(usable))
        return windows[np.isfinite(windows.label)]

    def draw(self, chances: np.ndarray) -> list[Window]:
        picks = np.searchsorted(self.cumulative, chances * self.cumulative[-1], "right")
        return [(int(self.owner[pick]), int(pick - self.first[self.owner[pick]])) for pick in picks]

    def hold_share(self, window: Window) -> float:
        """Only strong pain can be read without a reference. A few calm spans are held too, or stillness would tell."""
        label = self.bounds(window)[2]
        return HELD_CALM if label == 0 else float(label >= self.strong and self.has_calm and not self.is_source)

    def bounds(self, window: Window) -> tuple[int, int, float]:
        windows = self.windows[window[0]]
        return int(windows.start[window[1]]), int(windows.end[window[1]]), float(windows.label[window[1]])

    def eligible(self, window: Window) -> np.ndarray:
        """The ticks of a bag where its peak may be."""
        (start, end, label), ceiling = self.bounds(window), self.ceilings[window[0]]
        seen = self.series[window[0]].timeline.seen[start:end]
        allowed = seen if ceiling is None else seen & (ceiling[start:end] >= label)
        return start + np.flatnonzero(allowed if allowed.any() else seen)


class Sampler:
    def __init__(self, data: TrainingData, stride: int) -> None:
        self.config = config = data.config
        self.floor = -np.inf if data.card.levels.signed else 0
        self.shards = [series.shard for series in [*data.source, *data.target]]
        longest = max(len(series) for series in [*data.source, *data.target])
        self.span = -(-min(config.span, longest) // stride) * stride
        from_source = round(config.batch * config.source_share)
        from_source = min(max(from_source, 1), config.batch - 1) if data.target else config.batch
        counts = (from_source, config.batch - from_source) if data.source else (0, config.batch)
        self.pools = [
            (Pool(series, config, self.span, series is data.source), count)
            for series, count in zip((data.source, data.target), counts, strict=True)
            if count
        ]

    def draw(self, step: int) -> list[Draw]:
        """Each domain has its own random stream, so scenarios that share a domain see the same clips of it."""
        config, draws = self.config, []
        hold = config.augment.hold if step >= config.round_length else 0  # An untrained model finds no peak.
        for pool, count in self.pools:
            chances = np.random.default_rng([config.seed, step, pool.is_source]).random((count, 3))
            draws += [
                Draw(pool, window, bool(held < hold * pool.hold_share(window)), int(seed * 2**53))
                for window, held, seed in zip(pool.draw(chances[:, 0]), chances[:, 1], chances[:, 2], strict=True)
            ]
        return draws

    def needs_peak(self, draw: Draw) -> bool:
        """Every frame of a bag at the bottom of the scale has that label, so any part of it will do."""
        start, end, label = draw.pool.bounds(draw.window)
        is_bag = len(draw.pool.series[draw.window[0]].bags) > 0
        return is_bag and label > self.floor and (draw.held or end - start > self.span)

    def spans(self, draws: list[list[Draw]], peaks: Mapping[Window, Peak]) -> Iterator[list[Span]]:
        """A round's batches. Only the clearer half of its peaks are held: a faint one, frozen, looks like rest."""
        held = [draw.window for batch in draws for draw in batch if draw.held and self.needs_peak(draw)]
        middle = np.median([peaks[window].level for window in held]) if held else 0
        clear = [window for window in held if peaks[window].level >= middle]

        def clearer(draw: Draw) -> Draw:
            faint = draw.held and self.needs_peak(draw) and peaks[draw.window].level < middle
            return replace(draw, window=clear[draw.seed % len(clear)]) if faint else draw

        return ([self.place(clearer(draw), peaks) for draw in batch] for batch in draws)

    def place(self, draw: Draw, peaks: Mapping[Window, Peak]) -> Span:
        pool, length, rng = draw.pool, self.span, np.random.default_rng(draw.seed)
        series, ceiling = pool.series[draw.window[0]], pool.ceilings[draw.window[0]]
        start, end, label = pool.bounds(draw.window)
        frozen = draw.held and rng.random() < FROZEN
        whole = not draw.held and end - start <= length
        if not whole:
            peak = peaks[draw.window].tick if self.needs_peak(draw) else int(rng.choice(pool.eligible(draw.window)))
            reach = HELD_TICKS if frozen else length // 4
            keep = max(start, peak - reach), min(end, peak + reach + 1)
        if frozen:
            forth = np.arange(*keep)
            ticks = np.resize(np.concatenate([forth, forth[-2:0:-1]]), length)
            inside = np.ones(length, bool)
        else:
            keep = (start, end) if whole else keep
            first = rng.integers(max(0, keep[1] - length), max(0, min(keep[0], len(series) - length)) + 1)
            inside = np.arange(first, first + length) < len(series)
            ticks = np.arange(first, first + length).clip(max=len(series) - 1)

        # When pain lasts most of a video its median face is in pain too, so training must show such cases.
        reference = None
        if frozen:
            reference = slice(0, length)
        elif draw.held or (abs(label) <= NEARLY_CALM and rng.random() < self.config.augment.hold / 3):
            centre = int(peak - first if draw.held else rng.integers(length))
            reference = slice(centre, centre + 1)

        bags, windows = NO_BAGS, pool.windows[draw.window[0]]
        if len(series.bags) and whole:
            bags = windows[(windows.start >= first) & (windows.end <= first + length)]
            bags = Bags(bags.start - first, bags.end - first, bags.label)
        elif len(series.bags):
            part = np.flatnonzero(inside & (ticks >= start) & (ticks < end))
            bags = Bags(part[:1], part[-1:] + 1, np.array([label]))
        return Span(
            series=series,
            is_source=pool.is_source,
            ticks=ticks,
            seen=series.timeline.seen[ticks] & inside,
            bags=bags,
            ceiling=np.full(length, np.inf) if ceiling is None else ceiling[ticks],
            reference=reference,
            stranger=self.shards[rng.integers(len(self.shards))],
            seed=draw.seed,
        )
