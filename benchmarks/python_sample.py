"""Takes one sample for a Python row of halyard_bench, and prints the seconds for each operation."""

import argparse
import asyncio
import importlib
import os
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

import numpy as np

SAMPLE_SECONDS = 0.2
PEER_SECONDS = 5


def time_calls(function: Callable[[Any], Any]) -> float:
    """Of examples/programs/scale.mlir, from one NumPy array to another."""
    row = np.array([[1, 2, 3]], np.float32)
    for _ in range(100):
        np.asarray(function(row))
    calls, start = 0, time.perf_counter()
    while (elapsed := time.perf_counter() - start) < SAMPLE_SECONDS:
        for _ in range(100):
            result = np.asarray(function(row))
        calls += 100
    if result.tolist() != [[1, 20, 300]]:
        raise RuntimeError(f"the call gave {result}")
    return elapsed / calls


def cut_off(count: int) -> None:
    """IREE's bridge takes many minutes for 10,000 waits. It is credited with having finished."""
    print(PEER_SECONDS / count, flush=True)
    os._exit(0)


async def time_waits(bridge: Any, semaphore: Any, count: int, is_peer: bool) -> float:
    """All are pending at first. Each is signalled only once the one before it has resolved."""
    futures = [bridge.on_semaphore(semaphore, number, number) for number in range(1, count + 1)]
    timer = threading.Timer(PEER_SECONDS, cut_off, [count])
    if is_peer:
        timer.start()
    start = time.perf_counter()
    for number, future in enumerate(futures, 1):
        semaphore.signal(number)
        if await future != number:
            raise RuntimeError(f"wait {number} gave another's value")
    elapsed = time.perf_counter() - start
    timer.cancel()
    bridge.stop()
    return elapsed / count


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("package", choices=["halyard", "iree.runtime"])
    parser.add_argument("device")
    work = parser.add_mutually_exclusive_group(required=True)
    work.add_argument("--call", type=Path, metavar="PROGRAM")
    work.add_argument("--resolve", type=int, metavar="WAITS", help="times only their resolving")
    work.add_argument("--wait", type=int, metavar="WAITS", help="times their making too")
    options = parser.parse_args()
    package = importlib.import_module(options.package)
    ours = options.package == "halyard"

    if options.call:
        if ours:
            program = package.load(options.call, options.device)
        else:
            program = package.load_vm_flatbuffer(options.call.read_bytes(), driver=options.device)
        print(time_calls(program.scale))
        return

    device = package.open_device(options.device) if ours else package.get_device(options.device)

    async def sample() -> float:
        loop = asyncio.get_running_loop()
        count = options.resolve or options.wait
        # A few waits are over too soon to time, so they are repeated.
        rounds = 1 if options.resolve else max(1, 20_000 // count)
        resolving, start = 0.0, time.perf_counter()
        for _ in range(rounds):
            bridge = package.LoopBridge(loop) if ours else package.HalDeviceLoopBridge(device, loop)
            resolving = await time_waits(bridge, device.create_semaphore(0), count, not ours)
        return resolving if options.resolve else (time.perf_counter() - start) / (rounds * count)

    print(asyncio.run(sample()))


if __name__ == "__main__":
    main()
