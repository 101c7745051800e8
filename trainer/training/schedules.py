"""Lambda and the learning rate as functions of progress, the share of steps done. Neither keeps state."""

import math

from wince.trainer.config.settings import Lambda, Optimizer

WARM_UP = 0.05


def lambda_at(settings: Lambda, progress: float) -> float:
    """Ganin's ramp is 2 / (1 + exp(-steepness p)) - 1. The linear one sets out at the same slope."""
    if progress < settings.delay:
        return 0.0
    rise = settings.steepness / 2 * (progress - settings.delay) / (1 - settings.delay)
    return settings.maximum * {"ganin": math.tanh(rise), "linear": min(rise, 1), "constant": 1}[settings.shape]


def rate_at(settings: Optimizer, step: int, steps: int) -> float:
    if settings.schedule == "stairs":  # Of 50 epochs: x0.9 at the 20th and at every 5th after it.
        return settings.lr * 0.9 ** max(0, 10 * step // steps - 3)
    if settings.schedule == "cosine":
        return settings.lr * min(1, (step + 1) / (WARM_UP * steps)) * (1 + math.cos(math.pi * step / steps)) / 2
    return settings.lr
