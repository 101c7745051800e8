"""Which spans make up each batch. A batch depends on the seed and the step, never on the number of ranks."""

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from wince.shards.store.format import Shard
from wince.trainer.config.settings import Config
from wince.trainer.data.job import TrainingData
from wince.trainer.data.series import NO_BAGS, Bags, Series

WINDOW_STRIDE = 8
Window = tuple[int, int]
"""A pool's recording, and one of its windows."""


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
    alone: bool
    """It is shown without a reference."""
    stranger: Shard
    """Any training recording, whose face augmentation may blend in."""
    seed: int


@dataclass(frozen=True)
class Draw:
    pool: "Pool"
    window: Window
    alone: bool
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
        for pool, count in self.pools:
            chances = np.random.default_rng([config.seed, step, pool.is_source]).random((count, 3))
            draws += [
                Draw(pool, window, bool(alone < config.alone_share), int(seed * 2**53))
                for window, alone, seed in zip(pool.draw(chances[:, 0]), chances[:, 1], chances[:, 2], strict=True)
            ]
        return draws

    def needs_peak(self, draw: Draw) -> bool:
        """Every frame of a bag at the bottom of the scale has that label, so any part of it will do."""
        start, end, label = draw.pool.bounds(draw.window)
        is_bag = len(draw.pool.series[draw.window[0]].bags) > 0
        return is_bag and label > self.floor and end - start > self.span

    def place(self, draw: Draw, peaks: Mapping[Window, int]) -> Span:
        """A window that fits lies whole in its span. Of a longer one, the span keeps the ticks around its peak."""
        pool, length, rng = draw.pool, self.span, np.random.default_rng(draw.seed)
        series, ceiling = pool.series[draw.window[0]], pool.ceilings[draw.window[0]]
        start, end, label = pool.bounds(draw.window)
        keep, whole = (start, end), end - start <= length
        if not whole:
            peak = peaks[draw.window] if self.needs_peak(draw) else int(rng.choice(pool.eligible(draw.window)))
            keep = max(start, peak - length // 4), min(end, peak + length // 4 + 1)
        first = rng.integers(max(0, keep[1] - length), max(0, min(keep[0], len(series) - length)) + 1)
        inside = np.arange(first, first + length) < len(series)
        ticks = np.arange(first, first + length).clip(max=len(series) - 1)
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
            alone=draw.alone,
            stranger=self.shards[rng.integers(len(self.shards))],
            seed=draw.seed,
        )
