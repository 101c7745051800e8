"""Equations 2 to 5 of the WSDA paper, over a whole batch. Axes: B spans, T ticks, K outputs, N labels."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wince.trainer.data.sampling import Span
from wince.trainer.objectives.base import Objective
from wince.trainer.objectives.levels import TOP_LEVEL
from wince.trainer.training.heads import TrainingNetwork

CALM = 0.35


def frame_loss(network: TrainingNetwork, outputs_BTK: Tensor, spans: Sequence[Span]) -> Tensor:
    """Equation 2: the mean over spans of the mean over each span's labelled frames."""
    truth_BT = np.stack([np.where(span.seen, span.series.truth[span.ticks], np.nan) for span in spans])
    known_BT = np.isfinite(truth_BT)
    weights_BT = known_BT / np.maximum(known_BT.sum(axis=1, keepdims=True), 1) / max(known_BT.any(axis=1).sum(), 1)
    return _compare(network, outputs_BTK.flatten(0, 1), np.where(known_BT, truth_BT, 0).ravel(), weights_BT.ravel())


def weak_loss(network: TrainingNetwork, outputs_BTK: Tensor, spans: Sequence[Span]) -> Tensor:
    """Equation 4: each bag's pooled output against its label. Spans weigh alike, however many bags they hold."""
    counts = np.array([len(span.bags) for span in spans])
    owner_N, ticks = np.repeat(np.arange(len(spans)), counts), np.arange(outputs_BTK.shape[1])
    inside_NT = np.concatenate(
        [(ticks >= span.bags.start[:, None]) & (ticks < span.bags.end[:, None]) & span.seen for span in spans]
    )
    labels_N = np.concatenate([span.bags.label for span in spans])
    allowed_NT = inside_NT & (np.stack([span.ceiling for span in spans])[owner_N] >= labels_N[:, None])
    inside_NT = np.where(allowed_NT.any(axis=1, keepdims=True), allowed_NT, inside_NT)
    outputs_NTK = outputs_BTK.index_select(0, torch.as_tensor(owner_N, device=outputs_BTK.device))
    temperature = network.config.loss.temperature
    pooled_NK = network.objective.pool(outputs_NTK, torch.as_tensor(inside_NT, device=outputs_BTK.device), temperature)
    return _compare(network, pooled_NK, labels_N, 1 / counts[owner_N] / len(spans))


def excess_loss(objective: Objective, outputs_BTK: Tensor, ceiling_BT: np.ndarray) -> Tensor:
    """The cost of rising above a ceiling, over the ticks that have one."""
    excess_BT = (objective.readout(outputs_BTK) - _like(outputs_BTK, ceiling_BT)).relu()
    return objective.penalty(excess_BT).sum() / max(1, int(np.isfinite(ceiling_BT).sum()))


def losses(
    network: TrainingNetwork, outputs: dict[str, Tensor], spans: Sequence[Span]
) -> tuple[Tensor, dict[str, Tensor]]:
    """Equation 5, and its terms by name. Lambda and the minus sign act in the gradient reversal."""
    scenario, objective, settings = network.scenario, network.objective, network.config.loss
    sources = sum(span.is_source for span in spans)  # They come first.
    terms, extras = {}, {}
    if scenario.source:
        terms["source"] = frame_loss(network, outputs[scenario.source_head][:sources], spans[:sources])
    if scenario.target_labelled:
        target_loss = frame_loss if scenario.target == "frames" else weak_loss
        terms["target"] = target_loss(network, outputs["target"][sources:], spans[sources:])
    if scenario.target == "bags" and settings.ceiling:
        # Equation 1 read the other way: no frame exceeds its bag's label, so a zero bag labels all its frames.
        ceiling_BT = np.stack([np.where(span.seen, span.ceiling, np.inf) for span in spans[sources:]])
        ceiling_BT[_open_top(network, ceiling_BT)] = np.inf
        terms["ceiling"] = settings.ceiling * excess_loss(objective, outputs["target"][sources:], ceiling_BT)
    if scenario.source and scenario.target_labelled and settings.calm:
        # Whatever the source labels measure, a face that shows none of it shows no pain.
        calm_BT = np.stack([span.seen & (np.abs(span.series.truth[span.ticks]) < CALM) for span in spans[:sources]])
        terms["calm"] = settings.calm * excess_loss(
            objective, outputs["target"][:sources], np.where(calm_BT, 0, np.inf)
        )
    if scenario.adversarial:
        logits_B = outputs["domain"].flatten()
        is_target_B = _like(logits_B, np.arange(len(spans)) >= sources)
        terms["domain"] = F.binary_cross_entropy_with_logits(logits_B, is_target_B)  # Equation 3.
        extras["discriminator_accuracy"] = ((logits_B > 0) == is_target_B.bool()).float().mean()
    total = torch.stack(list(terms.values())).sum()
    return total, {f"loss/{name}": term for name, term in terms.items()} | extras


def l1_penalty(network: TrainingNetwork) -> Tensor:
    """On the backbone's filters, as in the shallow paper."""
    filters = [weight.abs().sum() for weight in network.backbone.parameters() if weight.ndim > 1]
    return network.config.loss.l1 * torch.stack(filters).sum()


def _open_top(network: TrainingNetwork, labels: np.ndarray) -> np.ndarray:
    """The labels that set no upper bound: where scores are clipped, the top level means that level or worse."""
    return (labels > TOP_LEVEL - 1e-4) & network.card.clip_scores


def _compare(network: TrainingNetwork, outputs_NK: Tensor, labels_N: np.ndarray, weights_N: np.ndarray) -> Tensor:
    if network.card.clip_scores and network.objective.outputs == 1:
        # Past an end of the scale reads as that end, so it is no error.
        low_N = np.where((labels_N == 0) & (not network.card.levels.signed), 0, -np.inf)
        high_N = np.where(_open_top(network, labels_N), TOP_LEVEL, np.inf)
        outputs_NK = outputs_NK.clamp(_like(outputs_NK, low_N[:, None]), _like(outputs_NK, high_N[:, None]))
    return network.objective.compare(outputs_NK, _like(outputs_NK, labels_N), _like(outputs_NK, weights_N))


def _like(tensor: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=tensor.dtype, device=tensor.device)
