"""A manifest's fields from a checkpoint, its dataset and a profile, with all that was guessed."""

from collections.abc import Iterator
from typing import Any

from policy_node.profile import BASE_VELOCITY, Profile

from .checkpoint import ACTION, STATE, Checkpoint, short_name
from .dataset import Dataset, find_dataset
from .units import Guess, guess_kind, guess_units

BASE_FEATURES = dict(zip(("x.vel", "y.vel", "theta.vel"), BASE_VELOCITY, strict=True))
"""LeRobot's names for a base's axes. `theta.vel` is in degrees per second."""


def derive(
    checkpoint: Checkpoint, profile: Profile | None, dataset: Dataset | None = None
) -> tuple[dict[str, Any], list[Guess]]:
    dataset, config = dataset or find_dataset(checkpoint), checkpoint.config
    guesses: list[Guess] = []
    fields: dict[str, Any] = {"version": 1, "backend": "lerobot"}
    fields["cameras"] = list(_cameras(checkpoint, dataset, guesses))
    spans = {"state": checkpoint.span(STATE), "actions": checkpoint.span(ACTION)}
    names = {
        field: _names(
            field, checkpoint.width(key), dataset.names(key) if dataset else [], profile, guesses
        )
        for field, key in (("state", STATE), ("actions", ACTION))
    }
    ranges = {
        field: dict(zip(names[field], zip(*span, strict=True), strict=True))
        for field, span in spans.items()
        if span and len(span[0]) == len(names[field])
    }
    states, actions = ranges.get("state", {}), ranges.get("actions", {})
    if checkpoint.setting("relative_actions_processor", "enabled"):
        actions = states  # its statistics are of differences, but its answers are positions
    guesses += guess_kind(states, actions)
    for field, own in (("state", states), ("actions", actions)):
        columns, more = guess_units(field, names[field], own, states, profile)
        if dataset and "theta.vel" in dataset.names(ACTION):
            columns = [c | {"unit": "degrees"} if c["name"] == "base/wz" else c for c in columns]
        fields[field] = columns
        guesses += more

    fields["rate_hz"] = dataset.fps if dataset else profile.action_rate_hz if profile else 30.0
    if not dataset:
        why = (
            f"the training dataset was not found, so the rate is taken as {fields['rate_hz']:g} Hz"
        )
        guesses.append(Guess("rate_hz", why))
    fields["history"] = config.n_obs_steps
    if config.temporal_ensemble_coeff is not None:
        fields |= {"mode": "ensemble", "ensemble_decay": config.temporal_ensemble_coeff}
    if 0 < (config.n_action_steps or 0) < (config.chunk_size or 0):
        fields["replan_steps"] = config.n_action_steps
    return fields, guesses


def _cameras(
    checkpoint: Checkpoint, dataset: Dataset | None, guesses: list[Guess]
) -> Iterator[dict[str, Any]]:
    renamed = checkpoint.setting("rename_observations_processor", "rename_map") or {}
    recorded_as = {model: recorded for recorded, model in renamed.items()}
    trained = [k for k in checkpoint.cameras if k in recorded_as or (dataset and dataset.size(k))]
    for key in trained if checkpoint.flexible and trained else checkpoint.cameras:
        recorded = recorded_as.get(key, key)
        channels, height, width = checkpoint.cameras[key].shape
        view: dict[str, Any] = {"key": short_name(key)}
        if recorded != key:
            view["camera"] = short_name(recorded)
        if checkpoint.flexible and dataset and (size := dataset.size(recorded)):
            height, width = size
        elif checkpoint.flexible:
            view["resize"] = "pad"
            why = (
                f"camera {view['key']} is padded to config.json's size, which may not be the data's"
            )
            guesses.append(Guess("cameras", why, name=view["key"]))
        if channels == 1:
            view["channels"] = "mono"
            why = f"camera {view['key']} has one channel, which may be grey or depth"
            guesses.append(Guess("cameras", why, name=view["key"], risky=True))
        yield view | {"width": width, "height": height}


def _names(
    field: str,
    width: int,
    recorded: list[str],
    profile: Profile | None,
    guesses: list[Guess],
) -> list[str]:
    if not width:
        return []
    names = [BASE_FEATURES.get(name, name.removesuffix(".pos")) for name in recorded]
    named = len(set(names)) == len(names) == width
    if named and (not profile or set(names) <= set(profile.action_names)):
        return names
    orders = (profile.joint_names, profile.action_names) if profile else ()
    order = next((list(order) for order in orders if len(order) == width), None)
    if order and not names:
        why = (
            f"no dataset names the {field} columns, so they are the profile's [{', '.join(order)}]"
        )
    elif profile:
        listed = f" [{', '.join(names)}]" if names else ""
        why = (
            f"the checkpoint has {width} {field} columns{listed}, and the profile has "
            f"[{', '.join(profile.action_names)}]"
        )
    else:
        why = f"no dataset or profile names the {width} {field} columns"
    guesses.append(Guess(field, why, risky=bool(names) or not order))
    return order or (names if named else [f"joint_{index + 1}" for index in range(width)])
