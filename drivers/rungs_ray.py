"""Runs the shards of `rungs diff` or `rungs opt` on a Ray cluster, and prints what `rungs merge` makes of them."""

import argparse
import logging
import subprocess
import sys
import time
from pathlib import Path

import ray

# Statuses of a run that got to its end, whatever it found.
FINISHED: range = range(5)
ATTEMPTS: int = 4


class ShardFailed(Exception):
    """A shard stopped before its end. It is started again, and then resumes."""


def run_shard(command: list[str], folder: Path, results: Path) -> Path:
    # A worker that is killed must take its shard along, or that would keep the file locked.
    bound: list[str] = ["setpriv", "--pdeathsig", "KILL", *command, "--output", str(results)]
    ran = subprocess.run(bound, cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE, text=True, errors="replace")
    is_whole: bool = results.exists() and not results.with_name(results.name + ".unfinished").exists()
    if ran.returncode not in FINISHED or not is_whole:
        time.sleep(1)
        raise ShardFailed(ran.stderr.strip() or f"its status was {ran.returncode}")
    return results


def positive(text: str) -> int:
    if int(text) < 1:
        raise argparse.ArgumentTypeError("give a number above zero")
    return int(text)


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--address", required=True, help="the cluster, as `ray.init` takes it")
    parser.add_argument("--shards", type=positive, required=True, help="how many parts to split the run into")
    parser.add_argument("--results", type=Path, required=True, help="a folder that every machine can write")
    parser.add_argument("--cores", type=positive, default=1, help="the cores for each shard")
    parser.add_argument("--rungs", default="rungs", help="the program, as every machine finds it")
    parser.add_argument("arguments", nargs="+", help="after --: diff or opt, and its arguments")
    given: argparse.Namespace = parser.parse_args()

    given.results.mkdir(parents=True, exist_ok=True)
    ray.init(address=given.address, log_to_driver=False, logging_level=logging.ERROR)
    task = ray.remote(num_cpus=given.cores, max_retries=ATTEMPTS, retry_exceptions=True)(run_shard)
    pending = [
        task.remote(
            [given.rungs, *given.arguments, "--jobs", str(given.cores), "--shard", f"{number}/{given.shards}"],
            Path.cwd(),
            given.results.resolve() / f"shard-{number}-of-{given.shards}.jsonl",
        )
        for number in range(1, given.shards + 1)
    ]
    try:
        files: list[Path] = ray.get(pending)
    except ray.exceptions.RayError as failure:
        print(f"error: a shard could not be finished: {getattr(failure, 'cause', failure)}", file=sys.stderr)
        return 2
    return subprocess.run([given.rungs, "merge", *map(str, files)]).returncode


if __name__ == "__main__":
    sys.exit(main())
