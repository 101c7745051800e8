"""A trained model as ONNX, with the length free."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from wince.shards.plumbing.receipts import Receipts
from wince.trainer.models.network import Network, median


class Standalone(nn.Module):
    """Everything between a model's view of its input and scores on the user's scale."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, steps: Tensor, reference: Tensor | None = None) -> Tensor:
        network, count = self.network, steps.shape[1]
        steps = steps.index_select(1, network.picks(count)) if network.stride > 1 else steps
        if network.card.units:
            levels = network.levels(network.prepare(steps))
        else:
            codes = network.front.encode(steps[0])
            levels = network.face_levels(
                codes, codes[0] if reference is None else median(network.front.encode(reference))
            )
        return network.to_scores(levels).index_select(1, torch.arange(count))


def export_onnx(network: Network, path: Path) -> dict[str, list[int | str]]:
    """Returns the inputs' shapes by name."""
    card, front, receipts = network.card, network.front, Receipts(path.parent)
    receipts.check(path.name)
    if card.units:
        example = {"units": torch.zeros(1, 131, len(card.units.columns))}
    else:
        face = (1 if front.grey else 3, network.size, network.size)
        example = {"faces": torch.zeros(1, 131, *face)}
        example |= (
            {"reference": torch.zeros(5 if card.model.encodes else 1, *face)} if card.model.reads_reference else {}
        )
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Standalone(network).eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=["scores"],
            dynamic_shapes=[{1: "steps"}, {0: "faces"} if card.model.encodes else None][: len(example)],
            verbose=False,
        )
    assert program
    program.model.metadata_props["wince"] = card.model_dump_json()
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, which hold this machine's paths.
    receipts.write(path.name, program.model_proto.SerializeToString())
    shapes: dict[str, list[int | str]] = {name: [1, "steps", *x.shape[2:]] for name, x in example.items()}
    if "reference" in example:
        shapes["reference"] = ["faces" if card.model.encodes else 1, *example["reference"].shape[1:]]
    return shapes
