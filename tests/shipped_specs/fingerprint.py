"""Compare two networks' arithmetic without matching their parameter names.

Every tensor is filled from a generator seeded by its shape and role alone, so two
networks that compute the same function give the same output, whatever they call their
layers. The reference values are in figures.json.
"""

import zlib

import torch
from torch import nn


def _normal(role: str, shape: tuple[int, ...], salt: int) -> torch.Tensor:
    seed = zlib.crc32(f"{role}{shape}{salt}".encode())
    return torch.randn(shape, generator=torch.Generator().manual_seed(seed), dtype=torch.float64)


@torch.no_grad()
def fingerprint(model: nn.Module, input_shape: tuple[int, ...], salt: int = 0) -> list[float]:
    """Overwrite the model's weights and return its first ten float64 outputs in eval mode."""
    model.double().eval()
    for key, tensor in model.state_dict().items():
        if not tensor.is_floating_point():
            continue
        role = key.rpartition(".")[2]
        noise = _normal(role, tuple(tensor.shape), salt)
        if tensor.dim() > 1:
            tensor.copy_(noise * (1.5 / tensor[0].numel()) ** 0.5)
        elif role in ("weight", "running_var"):
            tensor.copy_(1 + 0.1 * noise.tanh())
        else:
            tensor.copy_(0.1 * noise)
    return model(_normal("input", (1, *input_shape), salt)).flatten()[:10].tolist()
