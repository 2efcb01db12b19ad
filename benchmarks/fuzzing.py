"""Fuzzes our parsers with atheris, one at a time. It needs `pip install -e '.[fuzz]'`."""

import argparse
import gc
import multiprocessing
import os
import sys
import time
import zlib
from pathlib import Path
from types import FunctionType

from fuzz.campaign import Campaign
from fuzz.mutations import mutated
from fuzz.targets import TARGETS

LONGEST_INPUT = 8192


def main() -> int:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("targets", nargs="*", metavar="TARGET", help=", ".join(TARGETS))
    parser.add_argument("--seconds", type=float, default=600, help="of CPU, for each target")
    parser.add_argument("--corpus", type=Path, default=Path(".fuzz"), help="where runs add up")
    parser.add_argument("--seeds", type=Path, help="more seeds, in a folder for each target")
    options = parser.parse_args()
    if unknown := set(options.targets) - TARGETS.keys():
        parser.error(f"there is no target {min(unknown)}")
    failed = False
    for name in options.targets or TARGETS:
        # libFuzzer runs once in a process, and a fault in native code ends that process.
        child = multiprocessing.get_context("fork").Process(target=fuzz, args=(name, options))
        child.start()
        child.join()
        if child.exitcode:
            failed = True
            print(f"  see {options.corpus / name}/", flush=True)
    return int(failed)


def fuzz(name: str, options: argparse.Namespace) -> None:
    import atheris

    target, folder = TARGETS[name], options.corpus / name
    inputs = folder / "inputs"
    inputs.mkdir(parents=True, exist_ok=True)
    for seed in target.seeds:
        (inputs / f"seed-{zlib.crc32(seed):08x}").write_bytes(seed)
        # Loads what the target imports late, so that it is instrumented and not timed.
        target.check(seed)
    modules = tuple(f"runfacts.{module}" for module in target.modules)
    for found in gc.get_objects():
        if type(found) is FunctionType and str(found.__module__).startswith(modules):
            atheris.instrument_func(found)
    gc.freeze()
    os.dup2(os.open(folder / "log", os.O_WRONLY | os.O_CREAT | os.O_TRUNC), sys.stderr.fileno())
    campaign = Campaign(target.check, folder / "findings", 2 * target.readings)
    began = time.process_time()

    def execute(data: bytes) -> None:
        campaign.execute(data)
        if (spent := time.process_time() - began) >= options.seconds:
            summary = f"{name}: {spent:.0f} CPU seconds, {campaign.executions:,} executions"
            with (folder / "runs").open("a") as runs:
                print(summary, file=runs)
            print(summary, *campaign.findings, sep="\n  ", flush=True)
            os._exit(bool(campaign.findings))

    def mutate(data: bytes, most: int, seed: int) -> bytes:
        # `Fuzz` replaces `Mutate`, so it cannot be looked up sooner.
        return mutated(atheris.Mutate, data, most, seed)

    more = [options.seeds / name] if options.seeds and (options.seeds / name).is_dir() else []
    flags = [f"-max_len={LONGEST_INPUT}", "-timeout=120", f"-artifact_prefix={folder}/"]
    arguments = [sys.argv[0], *flags, *map(str, [inputs, *more])]
    atheris.Setup(arguments, execute, custom_mutator=mutate)
    atheris.Fuzz()


if __name__ == "__main__":
    sys.exit(main())
