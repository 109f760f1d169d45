"""Behaviour cloning in two stages, which is what makes minutes on a CPU enough.

The convolutions cost most and learn quickly, so they are fitted first. The MLP then takes many
cheap steps on their stored keypoints.
"""

from collections.abc import Callable, Iterable

import torch
from torch import Tensor, nn

from policy_node._policies.native_network import NativeNetwork

from .collect import Samples


def fit_encoder(network: NativeNetwork, samples: Samples, steps: int) -> None:
    """Teach the keypoints to tell where the objects are."""
    targets = (samples.objects - samples.objects.mean(0)) / 0.05
    states = (samples.states - samples.states.mean(0)) / 4
    probe = nn.Sequential(
        *(nn.Linear(len(network.inputs.mean), 128), nn.SiLU()),
        *(nn.Linear(128, 128), nn.SiLU()),
        nn.Linear(128, targets.shape[1]),
    )

    def loss() -> Tensor:
        batch = torch.randint(len(targets), (32,))
        features = network.encode([_recolour(samples.pictures[batch])], states[batch])
        return nn.functional.l1_loss(probe(4 * features), targets[batch])

    _descend("encoder", [*network.encoders.parameters(), *probe.parameters()], loss, steps, 5e-3)


@torch.no_grad()
def encode(network: NativeNetwork, samples: Samples) -> Tensor:
    """(variants, samples, features): each picture as it is and in other lights."""
    batches = list(zip(samples.pictures.split(64), samples.states.split(64), strict=True))
    return torch.stack(
        [
            torch.cat([network.encode([light(pictures)], state) for pictures, state in batches])
            for light in (Tensor.float, _recolour, _recolour)
        ]
    )


def fit_head(network: NativeNetwork, features: Tensor, actions: Tensor, steps: int) -> None:
    """Teach the MLP the expert's chunks."""
    network.inputs.fit(features.flatten(0, 1))
    network.outputs.fit(actions)
    network.limits = torch.stack(actions.flatten(0, 1).aminmax(dim=0))

    def loss() -> Tensor:
        variant, batch = (torch.randint(size, (256,)) for size in features.shape[:2])
        error = network.decode(features[variant, batch]) - actions[batch]
        return (error / network.outputs.spread).abs().mean()

    _descend("head", network.head.parameters(), loss, steps, 3e-3)


def _recolour(pictures: Tensor) -> Tensor:
    count, height, width, _ = pictures.shape
    gain = torch.empty(count, 1, 1).uniform_(0.6, 1.3) * torch.empty(count, 1, 3).uniform_(0.9, 1.1)
    offset = torch.empty(count, 1, 1).uniform_(-20, 20)
    # Whole rows at a time: broadcasting over the three channels is several times slower.
    rows = pictures.flatten(2).float().mul_(gain.repeat(1, 1, width)).add_(offset)
    rows += 3 * torch.randn(height, width * 3)
    return rows.clamp_(0, 255).view(pictures.shape)


def _descend(
    name: str, parameters: Iterable[Tensor], loss: Callable[[], Tensor], steps: int, rate: float
) -> None:
    optimiser = torch.optim.AdamW(parameters, rate, weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.CosineAnnealingLR(optimiser, steps)
    recent = []
    for step in range(1, steps + 1):
        value = loss()
        optimiser.zero_grad()
        value.backward()
        optimiser.step()
        schedule.step()
        recent.append(value.item())
        if step % max(steps // 5, 1) == 0:
            print(f"{name}: step {step}/{steps}, loss {sum(recent) / len(recent):.4f}", flush=True)
            recent.clear()
