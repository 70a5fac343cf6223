#!/usr/bin/env python3
"""Time calls of the installed Python package beside its peers, with default settings.

Building the expression, converting and allocating are all timed. The sides take turns in one process.
"""

import argparse
import gc
import re
import statistics
import time
import timeit
from typing import Any

import numpy as np
from windrow import _cache

from call_list import GROUPS, Case, Run
from report import print_geomean

TURN_SECONDS = 0.02
# numbagg goes last in a round. Its threads spin for some 10 ms, and would take a core from windrow.
PAUSE_SECONDS = 0.03


def later_half(result: Any) -> np.ndarray:
    """The peers differ in what they give before a window is full."""
    values = np.asarray(result, np.float64).reshape(len(result), -1)
    return values[len(values) // 2 :]


def forgetting(run: Run) -> Run:
    """The same call as a first one, which finds no window and no plan in the cache."""

    def first_call() -> Any:
        _cache.recent.clear()
        return run()

    return first_call


def time_sides(case: Case, repeats: int) -> dict[str, float]:
    """Each side's median seconds for a call."""
    ours = later_half(case.windrow())
    for name, peer in case.peers.items():
        np.testing.assert_allclose(ours, later_half(peer()), 1e-4, 1e-6, err_msg=name)
    sides = {"windrow": case.windrow, "first call": forgetting(case.windrow), **case.peers}
    calls = {
        name: int(TURN_SECONDS / min(timeit.repeat(run, number=1, repeat=2))) + 1
        for name, run in sides.items()
    }
    times: dict[str, list[float]] = {name: [] for name in sides}
    for _ in range(repeats):
        time.sleep(PAUSE_SECONDS)
        for name, run in sides.items():
            times[name].append(
                timeit.timeit(run, "gc.enable()", number=calls[name], globals={"gc": gc})
                / calls[name]
            )
    return {name: statistics.median(each) for name, each in times.items()}


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", default="", help="a regular expression over group/case")
    parser.add_argument("--scale", type=float, default=1, help="times as many rows")
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    args = parser.parse_args()

    for group, cases in GROUPS.items():
        ratios = {}
        print(
            f"\n| {group} | Fastest peer | Its µs | windrow, µs | Times as fast | A first call, µs |"
        )
        print("|---|---|--:|--:|--:|--:|")
        for case in cases(np.random.default_rng(args.seed), args.scale):
            if not re.search(args.only, f"{group}/{case.name}"):
                continue
            micros = {name: 1e6 * it for name, it in time_sides(case, args.repeats).items()}
            peer = min(case.peers, key=micros.__getitem__)
            ratios[case.name] = micros[peer] / micros["windrow"]
            figures = f"{micros[peer]:,.0f} | {micros['windrow']:,.0f} | {ratios[case.name]:.1f}"
            print(f"| {case.name} | {peer} | {figures} | {micros['first call']:,.0f} |", flush=True)
        if ratios:
            print_geomean(ratios)


if __name__ == "__main__":
    main()
