"""Compares ncnn with onnxruntime on random graphs: python tests/fuzz.py --seed 0 --count 5000"""

import resource
import signal
import sys
from collections import Counter
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

import click
from fuzzing.trial import FAULTS, Verdict, trial
from support.runtimes import NAMES

SECONDS, BYTES = 300, 4 << 30


def bounded_trial(seed, explained, on, from_data):
    """A graph on which ncnn hangs, or eats all memory, is reported like one on which it crashes."""
    resource.setrlimit(resource.RLIMIT_DATA, (BYTES, BYTES))
    signal.alarm(SECONDS)
    return trial(seed, explained, on, from_data)


def verdicts(seeds, explained, on, from_data):
    """From another process, which a bad model may take down with it."""
    pool = ProcessPoolExecutor(1)
    for seed in seeds:
        try:
            yield seed, pool.submit(bounded_trial, seed, explained, on, from_data).result()
        except BrokenProcessPool:
            yield seed, Verdict("crashed", "the process died")
            pool = ProcessPoolExecutor(1)
    pool.shutdown()


@click.command(help=__doc__)
@click.option("--seed", default=0, help="The first graph. Each has its own seed; odd ones have open axes.")
@click.option("--count", default=100)
@click.option("--explain", multiple=True, type=click.Choice(["refused", "narrowed"]), help="Cut these down too.")
@click.option("--on", default="host", type=click.Choice(NAMES), help="The runtime, or an older release.")
@click.option("--from-data", is_flag=True, help="Mix in operators whose sizes come from data, and may be 0.")
def main(seed, count, explain, on, from_data):
    tally = {"fixed": Counter(), "open": Counter()}
    for number, verdict in verdicts(range(seed, seed + count), FAULTS + explain, on, from_data):
        tally["open" if number % 2 else "fixed"][verdict.kind] += 1
        if verdict.kind != "right":
            click.echo(f"seed {number} {verdict.kind}: {verdict.detail}")
    for shapes, kinds in tally.items():
        click.echo(f"{shapes} shapes: {', '.join(f'{n} {kind}' for kind, n in kinds.most_common())}")
    sys.exit(any(kinds[fault] for kinds in tally.values() for fault in FAULTS))


if __name__ == "__main__":
    main()
