#!/usr/bin/env python3
"""Race the windrow CLI against its peers on the same tables, in one run.

Prints a Markdown table of milliseconds (the median of the repeats), and can draw it. By default a
workload meets only the peers that `rivals.json` names for it: those within three times the fastest
in a run with `--all-peers --save-rivals`. The race of `series.py` is run by `--only series/`.
"""

import argparse
import json
import math
import multiprocessing
import re
import statistics
import subprocess
import sys
import tempfile
import time
from concurrent.futures import ThreadPoolExecutor
from multiprocessing.connection import Connection
from pathlib import Path

import numpy as np
import pyarrow.compute as pc

from peers import CORES, PEERS, Checksum, Unsupported, read
from report import Outcome, draw, print_row, print_summary, print_table_head
from series import SERIES
from workloads import WORKLOADS, Workload

RIVALS = Path(__file__).with_name("rivals.json")
PEER_LIMIT_S = 30
ALL_WORKLOADS = WORKLOADS + SERIES
DATA_FRAMES = ["pandas", "polars", "polars_streaming"]
Result = tuple[float, Checksum]


def time_peer(name: str, index: int, path: Path, repeats: int, reply: Connection) -> None:
    try:
        run = PEERS[name](ALL_WORKLOADS[index], path)
        times: list[float] = []
        while len(times) < repeats and sum(times) < 3:
            start = time.perf_counter()
            checksum = run()
            times.append(time.perf_counter() - start)
        reply.send((statistics.median_low(times), checksum()))
    except Unsupported:
        reply.send(None)
    except Exception as error:  # noqa: BLE001 - a peer's refusal is a result, whatever its type
        print(f"{name}: {ALL_WORKLOADS[index].name}: {str(error)[:120]!r}", file=sys.stderr)
        reply.send(None)


def run_peer(name: str, workload: Workload, path: Path, repeats: int) -> Result | None:
    """Runs in a process of its own, so that a quadratic peer can be cut off."""
    context = multiprocessing.get_context("spawn")
    receive, send = context.Pipe(duplex=False)
    args = (name, ALL_WORKLOADS.index(workload), path, repeats, send)
    process = context.Process(target=time_peer, args=args)
    process.start()
    send.close()
    try:
        return receive.recv() if receive.poll(PEER_LIMIT_S) else None
    except EOFError:
        return None
    finally:
        process.join(2)
        process.kill()


def run_windrow(binary: str, workload: Workload, path: Path, repeats: int) -> Result:
    with tempfile.TemporaryDirectory(dir=path.parent) as folder:
        out = Path(folder) / "out.arrow"
        query = f"SELECT {workload.sql} AS w FROM '{path}'"
        command = [binary, "-e", query, "-o", str(out), "--bench", str(repeats)]
        command += ["--sorted"] * workload.table.is_sorted
        done = subprocess.run(command, capture_output=True, text=True, check=False)
        seconds = re.search(r"^window: (\S+) s$", done.stderr, re.MULTILINE)
        if done.returncode or not seconds:
            sys.exit(f"windrow failed on {workload.name}: {done.stderr}")
        column = read(out)["w"].cast("float64", safe=False)
        return float(seconds[1]), (pc.count(column).as_py(), pc.sum(column).as_py())


def time_copy(rows: int, repeats: int) -> float:
    """The floor: all cores copy a column of 8-byte values into pages that are already mapped."""
    source, target = (np.array_split(np.ones(rows), CORES) for _ in range(2))
    times = []
    with ThreadPoolExecutor(CORES) as pool:
        for _ in range(repeats):
            start = time.perf_counter()
            list(pool.map(np.positive, source, target))
            times.append(time.perf_counter() - start)
    return statistics.median_low(times)


def agree(a: Checksum, b: Checksum) -> bool:
    return a[0] == b[0] and math.isclose(a[1], b[1], rel_tol=1e-7)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("windrow", help="the CLI's path")
    parser.add_argument("--only", default="", help="a regular expression over workload names")
    parser.add_argument("--rows", type=int, default=5_000_000)
    parser.add_argument("--seed", type=int, default=1)
    parser.add_argument("--repeats", type=int, default=7)
    parser.add_argument("--all-peers", action="store_true")
    parser.add_argument("--save-rivals", action="store_true")
    parser.add_argument("--chart", type=Path, help="where to draw the results")
    args = parser.parse_args()

    folder = Path(tempfile.gettempdir()) / "windrow-race"
    folder.mkdir(exist_ok=True)
    rivals = json.loads(RIVALS.read_text())
    workloads = (
        [w for w in ALL_WORKLOADS if re.search(args.only, w.name)] if args.only else WORKLOADS
    )
    if not workloads:
        sys.exit(f"no workload matches {args.only}")
    copy = time_copy(args.rows, 3 * args.repeats)
    outcomes = []
    print_table_head()
    for workload in workloads:
        path = workload.table.file(folder, args.rows, args.seed)
        entrants = DATA_FRAMES if workload in SERIES else list(PEERS)
        names = entrants if args.all_peers else rivals.get(workload.name, entrants)
        results = {n: r for n in names if (r := run_peer(n, workload, path, args.repeats))}
        fastest = min(results, key=results.__getitem__)
        best = results[fastest][0]
        rivals[workload.name] = [n for n, r in results.items() if r[0] < 3 * best]
        seconds, ours = run_windrow(args.windrow, workload, path, args.repeats)
        for name in results if workload in SERIES else [fastest]:
            if not agree(ours, theirs := results[name][1]):
                sys.exit(f"{workload.name}: windrow gives {ours}, but {name} gives {theirs}")
        outcomes.append(Outcome(workload.name, fastest, best, seconds, copy))
        print_row(outcomes[-1])

    print_summary(outcomes)
    if args.chart:
        draw(outcomes, args.rows, args.chart)
    if args.save_rivals:
        lines = (f"  {json.dumps(name)}: {json.dumps(peers)}" for name, peers in rivals.items())
        RIVALS.write_text("{\n" + ",\n".join(lines) + "\n}\n")


if __name__ == "__main__":
    main()
