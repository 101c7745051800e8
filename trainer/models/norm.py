"""BatchNorm over the whole batch, however it is split among ranks. Torch's SyncBatchNorm needs a GPU."""

from typing import Any

import torch
import torch.distributed as dist
from torch import Tensor, nn


def normalise(x: Tensor, norm: nn.BatchNorm3d) -> Tensor:
    """`norm(x)` in training mode."""
    if not dist.is_initialized() or dist.get_world_size() == 1:
        return nn.functional.batch_norm(
            x, norm.running_mean, norm.running_var, norm.weight, norm.bias, True, norm.momentum or 0, norm.eps
        )
    return _Shared.apply(x, norm.weight, norm.bias, norm)


def _summed(values: Tensor) -> Tensor:
    dist.all_reduce(values)
    return values


class _Shared(torch.autograd.Function):
    """One small all-reduce each way, around torch's own kernels."""

    @staticmethod
    def forward(ctx: Any, x: Tensor, weight: Tensor, bias: Tensor, norm: Any) -> Tensor:
        # The running buffers only tell the kernel to work in fp32; a momentum of 0 leaves them as they are.
        stats = torch.batch_norm_update_stats(x, norm.running_mean, norm.running_var, 0.0)
        mean, variance = (stat.double() for stat in stats)
        sums = _summed(torch.stack([torch.ones_like(mean), mean, variance + mean**2]) * (x.numel() // len(mean)))
        count, mean = sums[0], sums[1] / sums[0]
        variance = (sums[2] / count - mean**2).clamp(min=0)
        norm.running_mean.lerp_(mean.float(), norm.momentum)
        norm.running_var.lerp_((variance * count / (count - 1)).float(), norm.momentum)
        ctx.eps = norm.eps
        ctx.save_for_backward(x, weight, mean.float(), variance.float(), count.float())
        return nn.functional.batch_norm(x, mean.float(), variance.float(), weight, bias, False, 0, norm.eps)

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> tuple[Tensor, Tensor, Tensor, None]:
        x, weight, mean, variance, count = ctx.saved_tensors
        inverse = (variance + ctx.eps).rsqrt()
        grad_x, grad_weight, grad_bias = torch.ops.aten.native_batch_norm_backward(
            grad, x, weight, mean, variance, mean, inverse, False, ctx.eps, [True, True, True]
        )
        # So far the statistics were constants. What flows through them is an affine function of x.
        slope, offset = _summed(torch.stack([grad_weight, grad_bias])) * (weight * inverse / count)
        grad_x -= nn.functional.batch_norm(x, mean, variance, slope, offset, False, 0, ctx.eps)
        return grad_x, grad_weight, grad_bias, None
