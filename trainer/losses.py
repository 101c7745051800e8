"""Equations 2 to 5 of the WSDA paper, over a whole batch. Axes: B spans, T steps, K outputs, N labels."""

from collections.abc import Sequence

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from trainer.models.network import Network
from trainer.objectives import Objective
from trainer.sampling import Span


def frame_loss(objective: Objective, outputs_BTK: Tensor, spans: Sequence[Span]) -> Tensor:
    """Equation 2: the mean over spans of the mean over each span's labelled frames."""
    truth_BT = np.stack([np.where(span.seen, span.series.truth[span.steps], np.nan) for span in spans])
    known_BT = np.isfinite(truth_BT)
    weights_BT = known_BT / np.maximum(known_BT.sum(axis=1, keepdims=True), 1) / max(known_BT.any(axis=1).sum(), 1)
    labels_N, weights_N = (_like(outputs_BTK, a.ravel()) for a in (np.where(known_BT, truth_BT, 0), weights_BT))
    return objective.compare(outputs_BTK.flatten(0, 1), labels_N, weights_N)


def weak_loss(objective: Objective, outputs_BTK: Tensor, spans: Sequence[Span]) -> Tensor:
    """Equation 4: each bag's pooled output against its label. Spans weigh alike, however many bags they hold."""
    counts = np.array([len(span.bags) for span in spans])
    owner_N, steps = np.repeat(np.arange(len(spans)), counts), np.arange(outputs_BTK.shape[1])
    inside_NT = np.concatenate(
        [(steps >= span.bags.start[:, None]) & (steps < span.bags.end[:, None]) & span.seen for span in spans]
    )
    labels_N = np.concatenate([span.bags.label for span in spans])
    allowed_NT = inside_NT & (np.stack([span.ceiling for span in spans])[owner_N] >= labels_N[:, None])
    inside_NT = np.where(allowed_NT.any(axis=1, keepdims=True), allowed_NT, inside_NT)
    outputs_NTK = outputs_BTK.index_select(0, torch.as_tensor(owner_N, device=outputs_BTK.device))
    pooled_NK = objective.pool(outputs_NTK, torch.as_tensor(inside_NT, device=outputs_BTK.device))
    return objective.compare(pooled_NK, _like(pooled_NK, labels_N), _like(pooled_NK, 1 / counts[owner_N] / len(spans)))


def ceiling_loss(intensity_BT: Tensor, spans: Sequence[Span]) -> Tensor:
    """Equation 1 read the other way: no frame exceeds its bag's label, so a zero bag labels all its frames."""
    ceiling_BT = _like(intensity_BT, np.stack([np.where(span.seen, span.ceiling, np.inf) for span in spans]))
    return (intensity_BT - ceiling_BT).relu().square().sum() / ceiling_BT.isfinite().sum().clamp(min=1)


def domain_loss(logits_B: Tensor, is_target_B: Tensor) -> Tensor:
    """Equation 3: the logistic loss of telling source (0) from target (1)."""
    return F.binary_cross_entropy_with_logits(logits_B, is_target_B)


def losses(network: Network, outputs: dict[str, Tensor], spans: Sequence[Span]) -> tuple[Tensor, dict[str, Tensor]]:
    """Equation 5, and its terms by name. Lambda and the minus sign act in the gradient reversal."""
    scenario, objective, settings = network.scenario, network.objective, network.card.config.loss
    sources = sum(span.is_source for span in spans)  # They come first.
    terms, extras = {}, {}
    if scenario.source:
        terms["source"] = frame_loss(objective, outputs[scenario.source_head][:sources], spans[:sources])
    if scenario.target_labelled:
        target_loss = frame_loss if scenario.target == "frames" else weak_loss
        terms["target"] = target_loss(objective, outputs["target"][sources:], spans[sources:])
    if scenario.target == "bags" and settings.ceiling:
        intensity_BT = objective.readout(outputs["target"][sources:])
        terms["ceiling"] = settings.ceiling * ceiling_loss(intensity_BT, spans[sources:])
    if scenario.adversarial:
        logits_B = outputs["domain"].flatten()
        is_target_B = _like(logits_B, np.arange(len(spans)) >= sources)
        terms["domain"] = domain_loss(logits_B, is_target_B)
        extras["discriminator_accuracy"] = ((logits_B > 0) == is_target_B.bool()).float().mean()
    total = torch.stack(list(terms.values())).sum()
    return total, {f"loss/{name}": term for name, term in terms.items()} | extras


def l1_penalty(network: Network) -> Tensor:
    """On the backbone's filters, as in the shallow paper."""
    filters = [weight.abs().sum() for weight in network.backbone.parameters() if weight.ndim > 1]
    return network.card.config.loss.l1 * torch.stack(filters).sum()


def _like(tensor: Tensor, values: np.ndarray) -> Tensor:
    return torch.as_tensor(values, dtype=tensor.dtype, device=tensor.device)
