"""Play generated conversations against the compactor, and report every result that is wrong.

python -m tests.generated --histories 100000 --seed 0 --jobs 2
python -m tests.generated --format anthropic --replay 17 --dump FOLDER
"""

import argparse
import os
import sys
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path

from tests.generated.play import Tally
from tests.generated.runner import describe_counts, describe_failures, play_seeds
from tests.generated.writers import WRITERS

_CONVERSATIONS_PER_STORE = 250


def parse_arguments():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawTextHelpFormatter)
    parser.add_argument("--histories", type=int, default=1_000, help="conversations, over all the formats")
    parser.add_argument("--seed", type=int, default=0, help="the first one's seed; the others count up")
    parser.add_argument("--jobs", type=int, default=1, help="processes")
    parser.add_argument("--format", choices=WRITERS, help="only this format")
    parser.add_argument("--examples", type=int, help="failures to print of each kind (default: all)")
    parser.add_argument("--replay", type=int, metavar="SEED", help="play only this seed")
    parser.add_argument("--dump", type=Path, metavar="FOLDER", help="write each conversation's calls there")
    arguments = parser.parse_args()
    if arguments.histories < 1 or arguments.jobs < 1 or min(arguments.seed, arguments.replay or 0) < 0:
        parser.error("counts start at 1, and seeds at 0")
    return arguments


def plan_batches(arguments):
    """A format and its seeds for each fresh store."""
    formats = [arguments.format] if arguments.format else list(WRITERS)
    if arguments.replay is not None:
        return [(format, [arguments.replay]) for format in formats]
    seeds = range(arguments.seed, arguments.seed + arguments.histories)
    size = _CONVERSATIONS_PER_STORE * len(formats)
    return [
        (format, seeds[start + position : start + size : len(formats)])
        for start in range(0, len(seeds), size)
        for position, format in enumerate(formats)
    ]


def main():
    arguments = parse_arguments()
    # The caller's own settings must not change what is tested.
    for name in [name for name in os.environ if name.startswith("HERMES_MCP_")]:
        del os.environ[name]
    if arguments.dump:
        arguments.dump.mkdir(parents=True, exist_ok=True)
    tally, started = Tally(), time.monotonic()
    with ProcessPoolExecutor(arguments.jobs) as pool:
        batches = [pool.submit(play_seeds, *batch, arguments.dump) for batch in plan_batches(arguments)]
        for done, batch in enumerate(batches, 1):
            tally.add(batch.result())
            for line in describe_failures(batch.result().failures, arguments.examples):
                print(line, file=sys.stderr)
            if done % 20 == 0:
                print(describe_counts(tally)[0], file=sys.stderr)
    cpu = os.times().children_user + os.times().children_system
    print(*describe_failures(tally.failures, arguments.examples), *describe_counts(tally), sep="\n")
    seconds, each = time.monotonic() - started, 1_000 * cpu / tally.conversations
    print(f"{seconds:.0f} s, {each:.1f} ms of CPU a conversation")
    return 1 if tally.failures else 0


if __name__ == "__main__":
    sys.exit(main())
