"""The accuracy baseline: frozen DINOv2-S features, minus each person's median, averaged over a clip, under ridge."""

import numpy as np
import timm
import torch

from wince.shards.store.decoders import OpenCv
from wince.trainer.models.faces import view

SIZE, HOP, ALPHA = 112, 4, 1000


@torch.no_grad()
def clip_features(shards):
    """The class token and four horizontal bands of patches, by recording."""
    network = timm.create_model("vit_small_patch14_dinov2.lvd142m", pretrained=True, img_size=SIZE).eval().bfloat16()
    mean, std = (torch.tensor(network.pretrained_cfg[key]).view(3, 1, 1) for key in ("mean", "std"))
    decode, frames = OpenCv(torch.device("cpu"), grey=False), {}
    for shard in shards.shards:
        faces = view(decode(shard.read(np.flatnonzero(shard.index.face)[::HOP])), SIZE)
        tokens = network.forward_features(((faces - mean) / std).bfloat16()).float()
        frames[shard] = torch.cat([tokens[:, 0], tokens[:, 1:].unflatten(1, (4, -1)).mean(dim=2).flatten(1)], dim=1)
    rest = {one: torch.cat([frames[own] for own in shards.of({one})]).median(dim=0).values for one in shards.subjects}
    return {shard.entry.name: (x.mean(dim=0) - rest[shard.entry.subject]).numpy() for shard, x in frames.items()}


def ridge(train_ND, labels_N, test_MD):
    centre, spread = train_ND.mean(axis=0), train_ND.std(axis=0)
    known, unknown = (train_ND - centre) / spread, (test_MD - centre) / spread
    dual_N = np.linalg.solve(known @ known.T + ALPHA * np.eye(len(known)), labels_N - labels_N.mean())
    return unknown @ known.T @ dual_N + labels_N.mean()
