"""The DeepSpeed engine, and the ways around its traps."""

import logging
import math
from importlib import import_module
from typing import Any

import torch
from torch import Tensor

from wince.trainer.config import turn_off_telemetry
from wince.trainer.config.settings import Config, Optimizer
from wince.trainer.models.backbone import Front
from wince.trainer.parallel.ranks import Ranks
from wince.trainer.training.muon import Muon


def uses_bf16(config: Config, device: torch.device) -> bool:
    if config.precision == "auto":
        return device.type == "cuda" and torch.cuda.is_bf16_supported(including_emulation=False)
    return config.precision == "bf16"


def make_optimizer(model: torch.nn.Module, settings: Optimizer) -> torch.optim.Optimizer:
    """A group's `share` is its part of the learning rate."""
    front = getattr(model, "front", Front())
    tuned = {p: None for p in front.parameters() if p.requires_grad}
    own, decay = [p for p in model.parameters() if p.requires_grad and p not in tuned], settings.weight_decay
    # Decay would pull pretrained weights to zero, not back to where they began.
    slow: Any = [{"params": list(tuned), "share": front.rate, "weight_decay": 0}] if tuned else []
    if settings.name == "sgd":
        return torch.optim.SGD([{"params": own}, *slow], settings.lr, momentum=0.9, weight_decay=decay)
    if settings.name == "rmsprop":
        return torch.optim.RMSprop([{"params": own}, *slow], settings.lr, alpha=0.9, eps=1e-7, weight_decay=decay)
    filters, rest = [p for p in own if p.ndim > 1], [p for p in own if p.ndim <= 1]
    groups: Any = [{"params": filters}, {"params": rest, "weight_decay": 0}, *slow]
    # With the usual eps of 1e-8, a gradient that is only rounding error would get a full step.
    kind = Muon if settings.name == "muon" else torch.optim.AdamW
    return kind(groups, settings.lr, eps=1e-5, weight_decay=decay, fused=True)


class Engine:
    def __init__(self, model: torch.nn.Module, config: Config, ranks: Ranks) -> None:
        turn_off_telemetry()
        import deepspeed

        logging.getLogger("DeepSpeed").setLevel(logging.ERROR)
        # Otherwise a CPU run compiles a C++ extension first, and leaves 66 MB a rank in /dev/shm.
        vars(import_module("deepspeed.comm.torch"))["build_shm_op"] = lambda: None
        self.parameters = list(model.to(ranks.device).parameters())
        self.optimizer, self.clip = make_optimizer(model, config.optimizer), config.optimizer.clip
        settings = {
            "train_micro_batch_size_per_gpu": math.ceil(config.batch / ranks.size),
            "gradient_clipping": 0.0,  # DeepSpeed would clip at 1 unasked.
            "zero_optimization": {"stage": 0},
            "torch_autocast": {"enabled": uses_bf16(config, ranks.device), "dtype": "bfloat16"},
        }
        self.engine = deepspeed.initialize(model=model, optimizer=self.optimizer, config=settings)[0]

    def __call__(self, *inputs: Any) -> Any:
        return self.engine(*inputs)

    def update(self, loss: Tensor, rate: float) -> bool:
        """False, with the weights untouched, if the loss or a gradient is not finite; DeepSpeed would apply it."""
        self.engine.backward(loss)
        norm = torch.nn.utils.get_total_norm([p.grad for p in self.parameters if p.grad is not None], foreach=True)
        if not torch.isfinite(norm + loss.detach()):
            return False
        if self.clip:
            torch.nn.utils.clip_grads_with_norm_(self.parameters, self.clip, norm, foreach=True)
        for group in self.optimizer.param_groups:
            group["lr"] = rate * group.get("share", 1)
        self.engine.step()
        return True

    def optimizer_state(self) -> dict[str, Tensor]:
        state = self.optimizer.state_dict()["state"]
        return {f"{index}.{name}": value for index, values in state.items() for name, value in values.items()}

    def load_optimizer_state(self, tensors: dict[str, Tensor]) -> None:
        state: dict[int, dict[str, Tensor]] = {}
        for key, tensor in tensors.items():
            index, name = key.split(".")
            state.setdefault(int(index), {})[name] = tensor
        self.optimizer.load_state_dict(self.optimizer.state_dict() | {"state": state})
