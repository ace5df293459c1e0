"""Takes ONNX's node tests through the compile step, and runs them.

It fails unless each case either passes or is refused by the importer. A case that passed is run
again only if its imported code, a later stage of the step, the compiler or the device has changed.
"""

import argparse
import hashlib
import json
import multiprocessing
import multiprocessing.connection
import os
import re
import signal
import subprocess
import sys
import tempfile
from collections import Counter, defaultdict
from importlib import metadata
from pathlib import Path

import halyard
import node_cases
import numpy
from halyard_compile import description, importers, step
from halyard_compile.errors import CompileError
from halyard_compile.request import Request
from iree.compiler import ir

SECONDS_PER_PROGRAM = 600
GOOD = ("passed", "refused", "random", "rounding")


def request_for(case, described, folder):
    source = Path(folder) / "model.onnx"
    source.write_bytes(case.model.SerializeToString())
    return Request(source, Path(folder) / "model.vmfb", described, Path(folder))


def fingerprint(described):
    """Covers all that a verdict depends on, apart from the importer and the runtime."""
    digest = hashlib.sha256(repr(described).encode())
    for name in ("iree-base-compiler", "onnx"):
        digest.update(metadata.version(name).encode())
    package = Path(step.__file__).parent
    for file in sorted(package.rglob("*.py")):
        if not file.is_relative_to(package / "importers"):
            digest.update(file.read_bytes())
    return digest


def import_all(cases, described):
    """The cases that have each distinct program, by its key, and the verdicts on those refused."""
    groups, refusals, common = defaultdict(list), {}, fingerprint(described)
    with tempfile.TemporaryDirectory() as folder, ir.Context() as context, ir.Location.unknown():
        context.enable_multithreading(False)  # as this process forks
        for case in cases:
            try:
                model = importers.import_model(request_for(case, described, folder))
            except CompileError as error:
                verdict = "refused" if error.code == "unsupported" else "failed"
                refusals[case.name] = {"verdict": verdict, "reason": str(error)}
                continue
            digest = common.copy()
            digest.update(str(model.module).encode())
            for symbol in model.weights.arrays:
                digest.update(model.weights.array(symbol).tobytes())
            groups[digest.hexdigest()].append(case)
    return groups, refusals


def judge(cases, device, described):
    """The verdict on each of some cases that have one program."""
    with tempfile.TemporaryDirectory() as folder:
        request = request_for(cases[0], described, folder)
        try:
            # On the CPU there is nothing to check a program against, so the step can run here.
            if described.kind == "cpu" and described.target.backend == "llvm-cpu":
                step.compile_model(request)
                program = halyard.load(request.output, device=device)
            else:
                program = halyard.load(request.source, device=device, cache=False)
        except (CompileError, halyard.Error) as error:
            return {case.name: ("not compiled", str(error)) for case in cases}
    verdicts = {}
    for case in cases:
        try:
            results = program["main"](*node_cases.arrays(case)[0])
            results = [*map(numpy.asarray, results if isinstance(results, tuple) else [results])]
            node_cases.compare(case, results)
            verdicts[case.name] = "random" if node_cases.is_random(case) else "passed", ""
        except AssertionError as error:
            is_rounding = node_cases.differs_by_rounding(case, results)
            verdicts[case.name] = "rounding" if is_rounding else "wrong", str(error)
        except halyard.Error as error:
            verdicts[case.name] = "failed", str(error)
    return verdicts


def judge_in_children(groups, device, described, jobs):
    """Gives each group's key and verdicts. Each has a process, so that a crash is a verdict too."""

    def child(cases, pipe):
        signal.alarm(SECONDS_PER_PROGRAM)
        pipe.send(judge(cases, device, described))

    forking, running, waiting = multiprocessing.get_context("fork"), {}, list(groups)[::-1]
    while waiting or running:
        while waiting and len(running) < jobs:
            key, (reader, writer) = waiting.pop(), forking.Pipe(duplex=False)
            process = forking.Process(target=child, args=(groups[key], writer))
            process.start()
            writer.close()
            running[reader] = key, process
        for reader in multiprocessing.connection.wait(running):
            key, process = running.pop(reader)
            try:
                verdicts = reader.recv()
            except EOFError:
                verdicts = {case.name: ("crashed", "") for case in groups[key]}
            process.join()
            reader.close()
            yield key, verdicts


def run(command, device, cases, folder, jobs=1):
    """Gives each case's record, and adds those that are new to a file in the folder."""
    text = subprocess.check_output([command, "devices", f"--describe={device}"])
    described = description.from_json(text)
    folder.mkdir(parents=True, exist_ok=True)
    with (folder / (re.sub(r"[^\w-]", "_", device) + ".jsonl")).open("a+") as file:
        file.seek(0)
        earlier = {each["name"]: each for each in map(json.loads, file)}
        records = {}

        def note(name, **record):
            records[name] = {"name": name, **record}
            if records[name] != earlier.get(name):
                print(json.dumps(records[name]), file=file, flush=True)
            if record["verdict"] not in GOOD:
                reason = " ".join(record["reason"].split())[:300]
                print(f"{device}: {name} {record['verdict'].upper()}: {reason}", flush=True)

        groups, refusals = import_all(cases, described)
        for name, record in refusals.items():
            note(name, **record)
        for key, members in list(groups.items()):
            known = [earlier.get(case.name, {}) for case in members]
            if all(each.get("key") == key and each["verdict"] in GOOD for each in known):
                records |= {each["name"]: each for each in known}
                del groups[key]
        for key, verdicts in judge_in_children(groups, device, described, jobs):
            for name, (verdict, reason) in verdicts.items():
                note(name, verdict=verdict, reason=reason, key=key)
    return records


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--halyard", type=Path, required=True, help="the command")
    parser.add_argument("--cache", type=Path, required=True, help="keeps each case's verdict")
    parser.add_argument("--device", action="append", help="by default local-task")
    parser.add_argument("--filter", default="", help="only the cases whose name has this pattern")
    parser.add_argument("--jobs", type=int, default=len(os.sched_getaffinity(0)))
    flags = parser.parse_args()

    cases = [case for case in node_cases.generate() if re.search(flags.filter, case.name)]
    is_good = bool(cases)
    for device in flags.device or ["local-task"]:
        records = run(flags.halyard, device, cases, flags.cache, flags.jobs)
        counts = Counter(record["verdict"] for record in records.values())
        summary = "".join(f", {count} {verdict}" for verdict, count in counts.most_common())
        print(f"{device}: {len(cases)} cases{summary}")
        is_good &= counts.keys() <= set(GOOD)
    return 0 if is_good else 1


if __name__ == "__main__":
    sys.exit(main())
