"""Labelled views from all over the road, and the network's training on them."""

import numpy as np
import simplejpeg
import torch
from numpy.typing import NDArray
from torch.nn import functional

from policy_node._observe.images import prepare
from policy_node._planar import to_base, to_odometry
from policy_node._policies import road_plan
from policy_node._policies.road_network import RoadNetwork
from policy_node.manifest import View
from policy_sim._road.options import Options
from policy_sim._road.simulator import Road
from policy_sim.contract import EpisodeSpec
from policy_train._road_follow.foreign import foreign

Samples = tuple[NDArray[np.uint8], NDArray[np.float32], NDArray[np.float32]]
"""Pictures, with the knots and the offsets of several routes for each."""

_VIEWS_PER_WORLD = 40
_ROUTES_PER_VIEW = 2
_MIRROR = np.array([1, -1], np.float32)
_OWN, _FOREIGN = 48, 16


def collect(view: View, seeds: range, random: np.random.Generator) -> Samples:
    """The car is put down anywhere on the road, so the labels cover its recoveries too."""
    simulator, pictures, labels = Road(Options()), [], []
    for seed in seeds:
        simulator.reset(EpisodeSpec(seed=seed))
        world = simulator.world
        routes = [world.route(random, random.uniform(0, 3.5)) for _ in range(8)]
        for place in random.integers(world.start, world.goal, _VIEWS_PER_WORLD).tolist():
            pose = to_odometry(random.normal(0, (0, 0.8, 0.12)), world.way[place])
            picture = simulator.cameras[view.source].render(world, pose)
            if random.random() < 0.25:
                jpeg = simplejpeg.encode_jpeg(picture, int(random.integers(60, 96)), "RGB", "420")
                picture = simplejpeg.decode_jpeg(jpeg)
            pictures.append(prepare(picture, view))
            road = to_base(world.way[max(place - 20, 0) : place + 240, :2], pose)
            for index in random.permutation(len(routes))[:_ROUTES_PER_VIEW]:
                line = road_plan.line_ahead(to_base(world.ahead(routes[index], place), pose))
                knots, normals = road_plan.knots(line), road_plan.knots(road_plan.normals(line))
                nearest = road[((road - knots[:, None]) ** 2).sum(axis=2).argmin(axis=1)]
                labels.append(np.column_stack([knots, ((nearest - knots) * normals).sum(axis=1)]))
    rows = np.array(labels, np.float32).reshape(len(pictures), _ROUTES_PER_VIEW, -1, 3)
    return np.stack(pictures), rows[..., :2], rows[..., 2]


def fit(network: RoadNetwork, samples: Samples, steps: int, random: np.random.Generator) -> None:
    pictures, knots, offsets = samples
    optimizer = torch.optim.AdamW(network.parameters(), weight_decay=0.02, fused=True)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimizer, 2e-3, steps + 10, pct_start=0.1)
    is_foreign = (torch.arange(_OWN + _FOREIGN) >= _OWN).float()
    for step in range(steps):
        chosen = random.integers(len(pictures), size=_OWN + _FOREIGN)
        batch, route, aside = (
            pictures[chosen],
            knots[chosen, step % _ROUTES_PER_VIEW],
            offsets[chosen, step % _ROUTES_PER_VIEW],
        )
        # The world is the same in a mirror.
        if random.random() < 0.5:
            batch, route, aside = batch[:, :, ::-1].copy(), route * _MIRROR, -aside
        batch[_OWN:] = [foreign(picture, random) for picture in batch[_OWN:]]
        light = torch.empty(len(batch), 1, 1, 1).uniform_(0.85, 1.1)
        found, doubts = network(torch.from_numpy(batch) * light, torch.from_numpy(route))
        error = functional.smooth_l1_loss(found[:_OWN], torch.from_numpy(aside[:_OWN]), beta=0.2)
        confusion = functional.binary_cross_entropy_with_logits(doubts, is_foreign)
        optimizer.zero_grad()
        (error + 0.5 * confusion).backward()
        torch.nn.utils.clip_grad_norm_(network.parameters(), 2.0)
        optimizer.step()
        schedule.step()
        if step % 250 == 0:
            print(f"step {step} of {steps}: losses {error:.3f}, {confusion:.3f}", flush=True)
