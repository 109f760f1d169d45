"""Smooths a plan within comfort limits. A plan is (T, 3): x, y and heading, a fixed step apart."""

import logging
from typing import Any

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import Bounds, minimize

from policy_node._driving.config import TrajectoryOptimizerConfig

_log = logging.getLogger("policy_node")
_EXCESS_WEIGHTS = np.array([1, 1, 1.5, 1.5])
_PROBE = 1e-6


def _excess(plans: NDArray[Any], step_s: float, config: TrajectoryOptimizerConfig) -> NDArray[Any]:
    """(..., 4, T): how far yaw rate, yaw acceleration, acceleration and jerk pass their limits."""

    def rate(values: NDArray[Any]) -> NDArray[Any]:
        return np.asarray(np.gradient(values, step_s, axis=-1))

    x, y, yaw = np.moveaxis(plans, -1, 0)
    yaw_rate, acceleration = rate(yaw), rate(rate(x) * np.cos(yaw) + rate(y) * np.sin(yaw))
    excesses = [
        np.abs(yaw_rate) - config.max_abs_yaw_rate,
        np.abs(rate(yaw_rate)) - config.max_abs_yaw_acc,
        np.maximum(acceleration - config.max_lon_acc_pos, config.max_lon_acc_neg - acceleration),
        np.abs(rate(acceleration)) - config.max_abs_lon_jerk,
    ]
    return np.stack(excesses, axis=-2)


def cost(
    plans: NDArray[Any], original: NDArray[Any], step_s: float, config: TrajectoryOptimizerConfig
) -> NDArray[Any]:
    """One value for each of (..., T, 3) plans."""
    total = config.smoothness_weight * np.square(np.diff(plans, 2, axis=-2)).sum(axis=(-2, -1))
    total += config.deviation_weight * np.square(plans - original).sum(axis=(-2, -1))
    if len(original) >= 4:
        discomfort = np.square(_excess(plans, step_s, config).clip(0)).mean(axis=-1)
        total += config.comfort_weight * discomfort @ _EXCESS_WEIGHTS
    return np.asarray(total)


def _retimed(plan: NDArray[Any], alpha: float) -> NDArray[Any]:
    arc = np.r_[0, np.linalg.norm(np.diff(plan[:, :2], axis=0), axis=1).cumsum()]
    wanted = arc[-1] * (1 - np.linspace(1, 0, len(plan)) ** (1 + 4 * alpha))
    return np.column_stack([np.interp(wanted, arc, column) for column in plan.T])


def optimize(plan: NDArray[Any], step_s: float, config: TrajectoryOptimizerConfig) -> NDArray[Any]:
    """The plan with smoother positions and its own headings, or unchanged if no solver succeeds."""
    if len(plan) < 2:
        return plan
    original = np.column_stack([plan[:, :2], np.unwrap(plan[:, 2])]).astype(np.float64)
    probes = np.eye(original.size + 1, original.size, -1).reshape(-1, *original.shape) * _PROBE

    def cost_and_slope(flat: NDArray[Any]) -> tuple[float, NDArray[Any]]:
        # One array operation for all the finite differences, where SciPy would make 3T calls.
        costs = cost(flat.reshape(-1, 3) + probes, original, step_s, config)
        return costs[0], (costs[1:] - costs[0]) / _PROBE

    reach = (config.max_deviation, config.max_deviation, config.max_heading_change)
    low, high = original - reach, original + reach
    start = _retimed(original, config.retime_alpha) if config.retime_in_frenet else original
    hard_limits = [
        {"type": "eq", "fun": lambda flat: (flat.reshape(-1, 3) - original)[[0, -1]].ravel()},
        {"type": "ineq", "fun": lambda flat: -_excess(flat.reshape(-1, 3), step_s, config).max(1)},
    ]
    for method, constraints in (("L-BFGS-B", []), ("SLSQP", hard_limits)):
        result = minimize(
            cost_and_slope,
            start.clip(low, high).ravel(),
            method=method,
            jac=True,
            bounds=Bounds(low.ravel(), high.ravel()),
            constraints=constraints,
            options={"maxiter": config.max_iterations, "ftol": 1e-6},
        )
        if result.success:
            return np.column_stack([result.x.reshape(-1, 3)[:, :2], plan[:, 2]])
    _log.warning("the optimizer gave up (%s), so the model's own plan is driven", result.message)
    return plan
