"""A policy for tests, steered by its instruction. It moves every action by `step` a step."""

import time

import numpy as np

from policy_node.policy import Policy


class Scripted(Policy):
    def infer(self, batch):
        return [self._answer(observation) for observation in batch]

    def _answer(self, observation):
        options = self.manifest.options
        time.sleep(3600 if observation.task == "hang" else options.get("delay_s", 0))
        ramp = np.arange(1, options.get("steps", 16) + 1) * options.get("step", 0.002)
        rows = np.tile(ramp[:, None], len(self.manifest.actions))
        if observation.task == "nan":
            rows[9, 1] = np.nan
        if observation.task == "jump":
            rows[7:, 0] += 2
        if observation.task == "raise":
            raise RuntimeError("out of memory")
        if observation.task == "red":
            rows[:] = next(iter(observation.images.values()))[-1, 0, 0, 0] / 1000
        return rows
