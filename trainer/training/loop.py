"""The one training loop, for every model and scenario.

Training runs in rounds: find the peaks that the round's bags need, take its steps, validate, checkpoint.
A round therefore depends only on the checkpoint before it.
"""

import time
from collections.abc import Callable, Iterable, Sequence
from itertools import tee

import numpy as np
import torch
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.trainer.data.features import FeatureStore
from wince.trainer.data.feed import FaceFeed, FeatureFeed, UnitFeed
from wince.trainer.data.job import TrainingData
from wince.trainer.data.reference import evenly, resting_faces
from wince.trainer.data.sampling import Draw, Sampler, Span, Window
from wince.trainer.data.series import Series
from wince.trainer.inference.scoring import Scorer
from wince.trainer.parallel.ranks import Ranks
from wince.trainer.runs.checkpoints import Checkpoint, Progress
from wince.trainer.scores.episodes import runs_of
from wince.trainer.scores.metrics import Scores, agreement
from wince.trainer.training.engine import Engine
from wince.trainer.training.heads import TrainingNetwork
from wince.trainer.training.losses import l1_penalty, losses
from wince.trainer.training.start import Start

LOG_STEPS = 10
STANDARD_RECORDINGS = 64
Log = Callable[[int, Scores], None]


class Trainer:
    def __init__(
        self,
        data: TrainingData,
        ranks: Ranks,
        resume: Checkpoint | None = None,
        pretrained: bool = True,
        start: Start | None = None,
    ) -> None:
        self.data, self.ranks, self.config = data, ranks, data.config
        if start:
            self.config = start.gentle(data.config)
        config = self.config
        if ranks.size > config.batch:
            raise InputError(f"{ranks.size} ranks for a batch of {config.batch} spans. Use fewer, or raise batch.")
        torch.manual_seed(config.seed)
        self.network = network = TrainingNetwork(data.card, config)
        self.weights_given = bool(resume or start)
        """By a checkpoint or by `--init`. Nothing is then downloaded, or fitted to the inputs."""
        if resume:
            network.load_state_dict(resume.tensors["model"])
        elif start:
            start.load_into(network)
        elif pretrained:
            ranks.first(lambda: config.model.start_front(network.front))
            ranks.first(lambda: config.model.start(network.backbone))
            network.load_state_dict(ranks.first(network.state_dict))  # DeepSpeed sends parameters on, not buffers.
        self.engine = Engine(network, config, ranks)
        self.sampler, self.scorer = Sampler(data, network.stride), Scorer(network, config.decoder)
        self.progress, self.best = Progress(), dict[str, Tensor]()
        if resume:
            self.progress, self.best = resume.progress, resume.tensors["best"]
            self.engine.load_optimizer_state(resume.tensors["optimizer"])
        self.feed = self._feed()
        if config.model.encodes and not self.weights_given:
            self._standardise()

    def _feed(self) -> FaceFeed | FeatureFeed | UnitFeed:
        data, config, decoder, views = self.data, self.config, self.scorer.decoder, self.config.model.stored_views
        if not decoder:
            training = [*data.source, *data.target]
            return UnitFeed(self.network, training, self.sampler.span, self.ranks.device, fit=not self.weights_given)
        if views is None:
            return FaceFeed(self.network, decoder, config.augment, data.references)
        store = FeatureStore(self.network, decoder, config.augment)
        self.scorer.open = store.footage
        shares = [self.sampler.shards[rank :: self.ranks.size] for rank in range(self.ranks.size)]
        self.ranks.map(lambda shards: store.fill(shards, views), shares)
        return FeatureFeed(store, views, config.augment, data.references)

    @torch.no_grad()
    def _standardise(self) -> None:
        shards = evenly(self.sampler.shards, STANDARD_RECORDINGS)
        faces = (evenly(resting_faces(self.scorer.open(shard), self.data.card), 8) for shard in shards)
        codes_ND = self.scorer.encode([face for own in faces for face in own])
        self.network.front.standardise(self.ranks.first(codes_ND.cpu).to(self.ranks.device))

    @property
    def done(self) -> bool:
        return self.progress.step >= self.config.steps or self.progress.stale_rounds == self.config.patience

    @property
    def frames_per_step(self) -> int:
        """Those that are read: one in each hop."""
        return self.config.batch * self.sampler.span // self.network.hop

    def checkpoint(self) -> Checkpoint:
        tensors = {"model": self.network.state_dict(), "optimizer": self.engine.optimizer_state(), "best": self.best}
        return Checkpoint(self.progress, tensors)

    def train_round(self, log: Log) -> None:
        first = self.progress.step
        steps = range(first, min(first + self.config.round_length, self.config.steps))
        draws = [self.sampler.draw(step) for step in steps]
        peaks = self._find_peaks(draw for batch in draws for draw in batch if self.sampler.needs_peak(draw))
        batches, ahead = tee([self.sampler.place(draw, peaks) for draw in batch] for batch in draws)
        rows = self.ranks.rows(self.config.batch)
        loading = self.feed.load(spans[rows] for spans in ahead)
        self.network.train()
        logged: list[dict[str, Tensor]] = []
        began, waited_s = time.perf_counter(), 0.0
        for step in steps:
            asked = time.perf_counter()
            loaded, spans = next(loading), next(batches)
            waited_s += time.perf_counter() - asked
            logged.append(self.step(step, spans, self.feed.inputs(spans[rows], loaded)))
            if (step + 1) % LOG_STEPS == 0 or step == steps[-1]:
                means = {name: torch.stack([one[name] for one in logged]).mean().item() for name in logged[0]}
                took_s, frames = time.perf_counter() - began, len(logged) * self.frames_per_step
                speed = {"frames_per_s": frames / took_s, "data_wait": waited_s / took_s}
                log(step + 1, {**means, **self._schedules(step), **speed})
                logged, began, waited_s = [], time.perf_counter(), 0.0
        self.progress.step = steps.stop
        self.scorer.encoded.clear()
        log(steps.stop, self._validate())

    def step(self, step: int, spans: Sequence[Span], inputs: Tensor) -> dict[str, Tensor]:
        """Equations 6 to 9: one forward pass over both domains, and one update."""
        if self.config.model.dropout:
            torch.manual_seed(spans[self.ranks.rank].seed)
        schedule = self._schedules(step)
        outputs = self.ranks.whole_batch(self.engine(inputs, schedule["lambda"]), len(spans))
        loss, terms = losses(self.network, outputs, spans)
        if self.config.loss.l1:
            terms["loss/l1"] = l1_penalty(self.network)
            loss = loss + terms["loss/l1"]
        if not self.engine.update(loss, schedule["lr"]):
            names = ", ".join(sorted({span.series.shard.entry.name for span in spans}))
            raise InputError(
                f"Step {step + 1}: the loss or its gradient is not finite, so training stopped before the update. "
                f"The batch held {names}. Check their labels, or lower optimizer.lr in a new run."
            )
        return {name: value.detach() for name, value in {"loss/total": loss, **terms}.items()}

    def _schedules(self, step: int) -> dict[str, float]:
        config = self.config
        strength = config.reversal.at(step / config.steps) if self.network.scenario.adversarial else 0
        return {"lambda": strength, "lr": config.optimizer.rate_at(step, config.steps)}

    def _levels(self, series: Series, start: int = 0, stop: int | None = None) -> np.ndarray:
        footage = self.data.references.footage(series.shard, self.scorer.open)
        return self.scorer.levels(footage, series.timeline, start, stop)

    def _find_peaks(self, draws: Iterable[Draw]) -> dict[Window, int]:
        """Where the model, as it is now, finds each bag worst. Each recording is scored once."""
        pool, wanted = self.sampler.pools[-1][0], dict[int, set[Window]]()
        for draw in draws:
            wanted.setdefault(draw.window[0], set()).add(draw.window)

        def search(owner: int) -> dict[Window, int]:
            series, peaks = pool.series[owner], {}
            levels, needed = np.full(len(series), np.nan), np.zeros(len(series), bool)
            for window in wanted[owner]:
                needed[slice(*pool.bounds(window)[:2])] = True
            for start, end in runs_of(needed).tolist():
                levels[start:end] = self._levels(series, start, end)
            for window in wanted[owner]:
                eligible = pool.eligible(window)
                peaks[window] = int(eligible[levels[eligible].argmax()])
            return peaks

        return {window: peak for found in self.ranks.map(search, sorted(wanted)) for window, peak in found.items()}

    def _validate(self) -> Scores:
        """Keep the newest weights whose CCC, on the labels that the scenario allows, is as good as the best."""

        def compare(series: Series) -> np.ndarray:
            scores = self.scorer.to_scores(self._levels(series))
            known, labels = np.isfinite(series.truth), self.data.card.levels.to_scores(series.labels())
            return np.stack([labels, np.concatenate([scores[known], series.bags.peaks(scores)])])

        progress = self.progress
        truth, prediction = np.hstack([np.zeros((2, 0)), *self.ranks.map(compare, self.data.validation)])
        scores = agreement(truth, prediction, fewest=2)  # Too few to publish still choose better than none.
        score = scores["ccc"] or 0.0
        progress.stale_rounds += 1
        if progress.best_score is None or score >= progress.best_score:
            progress.best_score, progress.stale_rounds = score, 0
        if score >= progress.best_score - self.config.tolerance:
            progress.best_step = progress.step
            frozen = {name for name, parameter in self.network.named_parameters() if not parameter.requires_grad}
            state = self.network.state_dict()
            self.best = {name: tensor.to("cpu", copy=True) for name, tensor in state.items() if name not in frozen}
        return {f"validation/{name}": value for name, value in scores.items()}
