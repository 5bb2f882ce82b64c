"""The flat optimizer against torch's AdamW and clip_grad_norm_."""

import copy

import pytest
import torch

from evaluation.solvers.encoder.optimizer import Optimizer
from evaluation.solvers.encoder.parameters import FlatParameters

DEVICES = ["cpu", "cuda"] if torch.cuda.is_available() else ["cpu"]


def build_model(device, dtype):
    torch.manual_seed(0)
    model = torch.nn.Sequential(
        torch.nn.Embedding(7, 4), torch.nn.Linear(4, 4), torch.nn.Linear(4, 4)
    )
    return model, FlatParameters(model, [(model[1], model[2])], torch.device(device), dtype)


@pytest.mark.parametrize("device", DEVICES)
@pytest.mark.parametrize("dtype", [torch.float32, torch.bfloat16, torch.float16])
def test_update_matches_clipped_adamw(device, dtype):
    model, parameters = build_model(device, dtype)
    reference = copy.deepcopy(model)
    reference_optimizer = torch.optim.AdamW(
        [
            {"params": [p for p in reference.parameters() if p.dim() > 1], "weight_decay": 0.5},
            {"params": [p for p in reference.parameters() if p.dim() == 1], "weight_decay": 0},
        ],
        lr=0.01,
    )
    optimizer = Optimizer(parameters, 0.5, dtype)
    for magnitude in (10, 0.01, 3):  # The second gradient is below the clipping threshold.
        for parameter, expected in zip(model.parameters(), reference.parameters(), strict=True):
            expected.grad = torch.randn_like(expected) * magnitude
            parameters.get_gradient(parameter).copy_(expected.grad * optimizer.loss_scale)
        torch.nn.utils.clip_grad_norm_(reference.parameters(), 1)
        reference_optimizer.step()
        optimizer.apply_update(0.01)
    torch.testing.assert_close(model.state_dict(), reference.state_dict())
    matrix, _ = parameters.projections[model[1], model[2]].weights[dtype]
    assert torch.equal(matrix, torch.cat([model[1].weight, model[2].weight]).to(dtype))


@pytest.mark.parametrize("device", DEVICES)
def test_float16_overflow_skips_update_and_halves_scale(device):
    _, parameters = build_model(device, torch.float16)
    optimizer = Optimizer(parameters, 0.5, torch.float16)
    initial_values, initial_scale = parameters.values.clone(), optimizer.loss_scale.item()
    parameters.gradients.fill_(1)[3] = torch.inf
    optimizer.apply_update(0.01)
    assert torch.equal(parameters.values, initial_values)
    assert optimizer.loss_scale.item() == initial_scale / 2
    assert optimizer.state["matrix_steps"] == 0
