"""`wince explain` for a model of faces: Grad-CAM (Selvaraju et al., 2017) at the moments that matter."""

from pathlib import Path

import numpy as np
import torch
import torch.nn.functional as F
from torch import Tensor

from wince.shards.plumbing.receipts import Receipts
from wince.shards.store.decoders import OpenCv
from wince.trainer.data.timeline import Footage, Timeline
from wince.trainer.inference.predict import Prediction
from wince.trainer.inference.scoring import Scorer
from wince.trainer.inference.stems import Names
from wince.trainer.models.faces import view
from wince.trainer.reports.charts import Curve, limits_of, render
from wince.trainer.reports.figures import inline, new_figure, png

MOMENTS = 8


def grad_cam(scorer: Scorer, footage: Footage, timeline: Timeline, step: int) -> np.ndarray:
    """Where the evidence for one step's score lies, as a map of the model's view.

    Gradients weigh each cell on its own, as in HiResCAM, because at an inner layer they are not uniform.
    """
    network, size = scorer.network, scorer.network.size
    layer = network.backbone.cam_layer(size) or network.front
    fed, keep = next(scorer.chunks(len(timeline.seen), step, step + 1))
    activations: list[Tensor] = []
    with layer.register_forward_hook(lambda _module, _inputs, output: activations.append(output.requires_grad_())):
        level = network.levels(scorer.inputs(footage, timeline.frame_of_tick[fed]))[0, keep].sum()
    evidence = (torch.autograd.grad(level, activations)[0] * activations[0].detach()).flatten(0, -3).sum(dim=0).relu()
    return F.interpolate(evidence[None, None], size, mode="bicubic")[0, 0].relu().cpu().numpy()


def explain_faces(scorer: Scorer, footage: Footage, prediction: Prediction, out: Path, stem: str) -> None:
    index, network = footage.index, scorer.network
    timeline, faces = Timeline.of(index.time_s, index.face, network.card.fps), np.flatnonzero(index.face)
    frames = np.array(
        [part[prediction.score[part].argmax()] for part in np.array_split(faces, min(MOMENTS, len(faces)))]
    )
    maps = [grad_cam(scorer, footage, timeline, int(step)) for step in timeline.tick_of_frame[frames]]
    crops = view(OpenCv(torch.device("cpu"), grey=False)(footage.read(frames)), network.size)
    strongest, figure = max(float(np.max(maps)), 1e-9), new_figure(1.5 * len(frames), 3.4)
    panels = figure.subplots(2, len(frames), squeeze=False).T
    for frame, crop, heat, (plain, marked) in zip(frames, crops, maps, panels, strict=True):
        for axes in (plain, marked):
            axes.imshow(crop.permute(1, 2, 0).clamp(0, 1).numpy())
            axes.set_axis_off()
        marked.imshow(heat, "inferno", vmin=0, vmax=strongest, alpha=0.6)
        plain.set_title(f"{prediction.time[frame]:.1f} s: {prediction.score[frame]:.1f}", fontsize=10)
    receipts, names = Receipts(out), Names.of(stem)
    receipts.check(names.explanation)
    receipts.write(names.gradcam, picture := png(figure))
    limits = limits_of(prediction.score, network.card.levels.ends)
    page = render(
        "figures.html",
        title=stem,
        notes=[
            "The highest-scoring frame of each part of the video. Bright places raised its score; all share one scale."
        ],
        tables={},
        pictures={"Where the model looked": inline(picture)},
        curves=[Curve.of(stem, prediction.time, prediction.score, limits)],
    )
    receipts.write(names.explanation, page)
