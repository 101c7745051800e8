"""A trained model as ONNX, with the length free."""

import logging
import warnings
from pathlib import Path

import torch
from torch import Tensor, nn

from wince.shards.plumbing.receipts import Receipts
from wince.trainer.models.network import Network


class Standalone(nn.Module):
    """Everything between a model's view of its input and scores on the user's scale."""

    def __init__(self, network: Network) -> None:
        super().__init__()
        self.network = network

    def forward(self, steps: Tensor, reference: Tensor | None = None) -> Tensor:
        network, count = self.network, steps.shape[1]
        steps = steps.index_select(1, network.picks(count)) if network.stride > 1 else steps
        scores = network.to_scores(network.levels(network.prepare(steps, reference)))
        return scores.index_select(1, torch.arange(count))


def export_onnx(network: Network, path: Path) -> dict[str, list[int | str]]:
    """Returns the inputs' shapes by name."""
    card, front, receipts = network.card, network.front, Receipts(path.parent)
    receipts.check(path.name)
    if card.units:
        example = {"units": torch.zeros(1, 131, len(card.units.columns))}
    else:
        face = (1 if front.grey else 3, network.size, network.size)
        example = {"faces": torch.zeros(1, 131, *face)}
        example |= {"reference": torch.zeros(1, *face)} if card.model.reads_reference else {}
    logging.getLogger("torch.onnx").setLevel(logging.ERROR)
    with warnings.catch_warnings(action="ignore"):
        program = torch.onnx.export(
            Standalone(network).eval(),
            tuple(example.values()),
            input_names=list(example),
            output_names=["scores"],
            dynamic_shapes=[{1: "steps"}, None][: len(example)],
            verbose=False,
        )
    assert program
    program.model.metadata_props["wince"] = card.model_dump_json()
    for node in program.model.graph:
        node.metadata_props.clear()  # Stack traces, which hold this machine's paths.
    receipts.write(path.name, program.model_proto.SerializeToString())
    return {name: [1, "steps", *x.shape[2:]] if name != "reference" else [*x.shape] for name, x in example.items()}
