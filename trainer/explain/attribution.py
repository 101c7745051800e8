"""What each feature adds to the score of a linear model of action units."""

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.plumbing.errors import InputError
from wince.shards.tables.units import describe
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.models.network import Network


def linear_filter(network: Network) -> tuple[Tensor, float]:
    """The whole model as one filter (F K) and one bias, on the user's scale."""
    backbone, front = network.backbone, network.front
    if not network.card.model.linear:
        raise InputError("This model is not linear, so it has no exact attributions. Train one with --config shallow.")
    device = front.centre.device
    nothing = torch.zeros(1, 1 + sum(backbone.reach), front.channels, device=device, requires_grad=True)
    bias = network.card.levels.to_scores(network.eval().levels(nothing).sum())
    return torch.autograd.grad(bias, nothing)[0][0].T, bias.item()


def contributions(network: Network, footage: Footage) -> tuple[np.ndarray, float]:
    """Per frame and feature, summed over the filter's lags. With the bias they add up to the prediction."""
    index, (weight_FK, bias) = footage.index, linear_filter(network)
    timeline = Timeline.of(index.time_s, index.face, network.card.fps)
    rows_TU = torch.tensor(footage.rows(timeline.frame_of_tick), device=weight_FK.device)
    features_TF = network.prepare(rows_TU[None])[0]
    parts_TF = F.conv1d(features_TF.T, weight_FK[:, None], groups=len(weight_FK)).T.cpu().numpy()
    return np.where(index.face[:, None], parts_TF[timeline.tick_of_frame], np.nan), bias


def importance(parts_TF: np.ndarray) -> np.ndarray:
    """Each column's mean absolute contribution."""
    return np.nanmean(np.abs(parts_TF), axis=0)


def by_unit(features: list[str], parts_TF: np.ndarray) -> tuple[list[str], np.ndarray]:
    """Add each unit's mean and deviation features together, and put the largest unit first."""
    columns = list(dict.fromkeys(map(column_of, features)))
    parts_TU = parts_TF.astype(float) @ np.array([[column_of(f) == column for column in columns] for f in features])
    order = np.argsort(-importance(parts_TU), kind="stable")
    return [describe(columns[i]) for i in order], parts_TU[:, order]


def rank_features(network: Network, training: list[Footage]) -> dict[str, dict[str, float]]:
    """The importance of each feature and of each unit, largest first."""
    features, parts_TF = network.front.names, np.concatenate([contributions(network, one)[0] for one in training])
    units, parts_TU = by_unit(features, parts_TF)
    sizes = dict(zip(features, importance(parts_TF).tolist(), strict=True))
    return {
        "features": dict(sorted(sizes.items(), key=lambda item: -item[1])),
        "units": dict(zip(units, importance(parts_TU).tolist(), strict=True)),
    }


def column_of(feature: str) -> str:
    return feature.removesuffix("_mean").removesuffix("_sd")
