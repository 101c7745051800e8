"""BatchNorm over the whole batch, however it is split among ranks. Torch's SyncBatchNorm refuses CPU tensors."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn

MOMENTUM, EPS = 0.1, 1e-3


class BatchNorm(nn.Module):
    running_mean: Tensor
    running_var: Tensor

    def __init__(self, channels: int) -> None:
        super().__init__()
        self.weight, self.bias = nn.Parameter(torch.ones(channels)), nn.Parameter(torch.zeros(channels))
        self.register_buffer("running_mean", torch.zeros(channels))
        self.register_buffer("running_var", torch.ones(channels))

    def forward(self, x: Tensor) -> Tensor:
        """With the batch's own statistics."""
        if dist.is_initialized() and dist.get_world_size() > 1:
            return _Shared.apply(x, self.weight, self.bias, self)
        return nn.functional.batch_norm(
            x, self.running_mean, self.running_var, self.weight, self.bias, True, MOMENTUM, EPS
        )

    def fixed(self) -> tuple[Tensor, Tensor]:
        """The gain and offset that the running statistics amount to."""
        gain = self.weight * (self.running_var + EPS).rsqrt()
        return gain, self.bias - gain * self.running_mean


class _Shared(torch.autograd.Function):
    """One small all-reduce each way, around torch's own kernels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: BatchNorm) -> Tensor:
        # The running buffers only tell the kernel to work in fp32; a momentum of 0 leaves them as they are.
        stats = torch.batch_norm_update_stats(x, norm.running_mean, norm.running_var, 0.0)
        mean, variance = (stat.double() for stat in stats)
        totals = torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * (x.numel() // len(mean))
        dist.all_reduce(totals)
        count, mean = totals[0], totals[1] / totals[0]
        variance = (totals[2] / count - mean**2).clamp(min=0)
        norm.running_mean.lerp_(mean.float(), MOMENTUM)
        norm.running_var.lerp_((variance * count / (count - 1)).float(), MOMENTUM)
        ctx.save_for_backward(x, weight, mean.float(), variance.float(), count.float())
        return nn.functional.batch_norm(x, mean.float(), variance.float(), weight, bias, False, 0, EPS)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, weight, mean, variance, count = ctx.saved_tensors
        inverse = (variance + EPS).rsqrt()
        grad_x, grad_weight, grad_bias = torch.ops.aten.native_batch_norm_backward(
            grad, x, weight, mean, variance, mean, inverse, False, EPS, [True, True, True]
        )
        # So far the statistics were constants. What flows through them is an affine function of x.
        dist.all_reduce(totals := torch.stack([grad_weight, grad_bias]))
        slope, offset = totals * (weight * inverse / count)
        grad_x -= nn.functional.batch_norm(x, mean, variance, slope, offset, False, 0, EPS)
        return grad_x, grad_weight, grad_bias, None
