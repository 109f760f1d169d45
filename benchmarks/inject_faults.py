"""Inject seeded faults into the session and the guard, in simulated time."""

import argparse
import sys
from collections import Counter, defaultdict
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).resolve().parents[1] / "test"))
from faults.injection import Trials

PER_SEED = 100


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--faults", type=int, default=10_000)
    parser.add_argument("--seed", type=int, default=0, help=f"the first; each gives {PER_SEED}")
    options = parser.parse_args()
    counts, reached, failures = defaultdict(Counter), np.zeros(3), 0
    for seed, done in enumerate(range(0, options.faults, PER_SEED), options.seed):
        trials = Trials(seed)
        try:
            trials.run(min(PER_SEED, options.faults - done))
        except AssertionError as error:
            print(f"FAILED with --seed {seed}: {error}", flush=True)
            failures += 1
        except KeyboardInterrupt:
            print(f"Interrupted: these are the seeds before {seed}.")
            break
        for family, count in trials.counts.items():
            counts[family] += count
        reached = np.maximum(reached, trials.reached)
    print("| Family | Faults | Stops | Commands checked |\n|---|---|---|---|")
    for family, count in [*sorted(counts.items()), ("All", sum(counts.values(), Counter()))]:
        print(f"| {family} | {count['faults']:,} | {count['stops']:,} | {count['commands']:,} |")
    shares = "position {:.6f}, velocity {:.6f}, acceleration {:.6f}".format(*reached)
    print(f"\nLargest share of a limit: {shares}. Failures: {failures}.")
    return bool(failures)


if __name__ == "__main__":
    sys.exit(main())
