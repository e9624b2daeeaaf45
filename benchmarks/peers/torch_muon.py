"""Muon for the PyTorch peers.

`torch.optim.Muon` always iterates in bfloat16, which is many times slower than float32 on a processor
without instructions for it. This is its update with the AdamW-matched scale, in a precision of choice.
"""

from collections.abc import Iterable, Sequence

import torch
from torch import Tensor

FIVE_QUINTICS = [(3.4445, -4.775, 2.0315)] * 5  # those of torch.optim.Muon


class Muon(torch.optim.Optimizer):
    def __init__(
        self,
        matrices: Iterable[Tensor],
        lr: float,
        weight_decay: float,
        dtype: torch.dtype,
        momentum: float = 0.95,
        quintics: Sequence[tuple[float, float, float]] = FIVE_QUINTICS,
    ) -> None:
        super().__init__(matrices, {"lr": lr, "weight_decay": weight_decay, "momentum": momentum})
        self._dtype, self._quintics = dtype, quintics

    @torch.no_grad()
    def step(self) -> None:
        (group,) = self.param_groups
        for weight in group["params"]:
            if not self.state[weight]:
                self.state[weight]["velocity"] = torch.zeros_like(weight)
            velocity = self.state[weight]["velocity"].mul_(group["momentum"]).add_(weight.grad)
            matrix = weight.grad.add(velocity, alpha=group["momentum"]).flatten(1)
            weight.mul_(1 - group["lr"] * group["weight_decay"])
            scale = 0.2 * max(matrix.shape) ** 0.5
            weight.add_(self._orthogonalize(matrix).reshape_as(weight), alpha=-group["lr"] * scale)

    def _orthogonalize(self, matrix: Tensor) -> Tensor:
        if len(matrix) > matrix.shape[1]:
            return self._orthogonalize(matrix.T).T
        wide = (matrix / matrix.norm().clamp(min=1e-7)).to(self._dtype)
        for linear, cubic, quintic in self._quintics:
            gram = wide @ wide.T
            wide = wide.addmm(gram.addmm(gram, gram, beta=cubic, alpha=quintic), wide, beta=linear)
        return wide
