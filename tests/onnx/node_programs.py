"""Compiles the node tests, and keeps what it made so that a later run goes on from there.

The compiler spends most of a second before it looks at a program. So each case is lowered to linalg
once for all targets, cases with the same code share a function, and a module holds several.
"""

import hashlib
import multiprocessing
import multiprocessing.connection
import os
import resource
import subprocess
from functools import cache, partial
from importlib import metadata

import node_cases
import onnx
from iree.compiler import ir
from iree.compiler.extras import onnx_importer
from iree.compiler.passmanager import PassManager
from iree.compiler.tools.binaries import find_tool

COMPILER_VERSION = metadata.version("iree-base-compiler")
TARGET_FLAGS = {
    "local-task": [
        "--iree-hal-target-device=local",
        "--iree-hal-local-target-device-backends=llvm-cpu",
        "--iree-llvmcpu-target-cpu=generic",
        "--iree-llvmcpu-debug-symbols=false",
    ],
    "vulkan": ["--iree-hal-target-device=vulkan"],
}
COMMON_FLAGS = ["--iree-input-type=none", "--mlir-disable-threading", "--verify=false"]
# What the compiler runs for --iree-input-type=onnx.
LOWERING = (
    "builtin.module(torch-onnx-to-torch-backend-pipeline{backend-legal-ops="
    "aten.flatten.using_ints,aten.unflatten.int,aten.adaptive_avg_pool1d,aten.adaptive_avg_pool2d,"
    "aten.adaptive_max_pool1d,aten.fft_rfft,aten.convolution_backward,aten.argmax,aten.argmin,"
    "aten.scaled_dot_product_attention},torch-to-iree)"
)
PLACEHOLDER = "node_case"
CASES_PER_MODULE = 12
CPU_SECONDS_PER_CASE = 30


def in_children(jobs):
    """Runs each (function, log, CPU seconds) in a process, since the compiler can crash or spin.

    A log gets its name once its job has ended, so an interrupted job leaves none.
    """

    def child(function, log, seconds):
        resource.setrlimit(resource.RLIMIT_CPU, (seconds, seconds))
        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
        with log.with_suffix(".running").open("w") as file:
            os.dup2(file.fileno(), 2)
        function()

    forking = multiprocessing.get_context("fork")
    running = {}

    def wait_until(count):
        while len(running) > count:
            for sentinel in multiprocessing.connection.wait(running):
                process, log = running.pop(sentinel)
                process.join()
                log.with_suffix(".running").rename(log)

    for function, log, seconds in jobs:
        wait_until(len(os.sched_getaffinity(0)) - 1)
        process = forking.Process(target=child, args=(function, log, seconds))
        process.start()
        running[process.sentinel] = process, log
    wait_until(0)


def new_context():
    context = ir.Context()
    context.enable_multithreading(False)
    return context


@cache
def lowering():
    """The context and the passes, prepared here once for all children."""
    context = new_context()
    passes = PassManager.parse(LOWERING, context)
    passes.enable_verifier(False)
    passes.run(ir.Module.parse("", context).operation)
    return context, passes


def lower(case, context, passes):
    model = onnx.shape_inference.infer_shapes(onnx.load(case / "model.onnx"), data_prop=True)
    model.graph.name = PLACEHOLDER
    info = onnx_importer.ModelInfo(model)
    module = info.create_module(context=context).operation
    onnx_importer.NodeImporter.define_function(info.main_graph, module).import_all()
    module.verify()
    passes.run(module)
    module.verify()
    (case / "lowered.mlir").write_text(module.get_asm())


def lower_all(cases):
    """Returns the cases that could be lowered."""
    with_model = [case for case in cases if (case / "model.onnx").exists()]
    in_children(
        (partial(lower, case, *lowering()), case / "lowering.log", CPU_SECONDS_PER_CASE)
        for case in with_model
        if not (case / "lowering.log").exists()
    )
    return [case for case in with_model if (case / "lowered.mlir").exists()]


@cache
def function_name(case):
    return "f" + hashlib.sha256((case / "lowered.mlir").read_bytes()).hexdigest()[:16]


def program(case, folder):
    """The module that has the case's function, if the compiler took it."""
    return folder / f"{function_name(case)}.vmfb"


def compile_together(cases, device, folder):
    context = new_context()
    merged = ir.Module.parse("", context)
    for case in cases:
        text = (case / "lowered.mlir").read_text().replace(PLACEHOLDER, function_name(case))
        part = ir.Module.parse(text, context)
        for operation in list(part.body):
            merged.body.append(operation)
    first = program(cases[0], folder)
    command = [find_tool("iree-compile"), "-", "-o", first.with_suffix(".part")]
    command += COMMON_FLAGS + TARGET_FLAGS[device]
    subprocess.run(command, input=merged.operation.get_asm(), text=True, check=True)
    first.with_suffix(".part").rename(first)
    for case in cases[1:]:
        program(case, folder).hardlink_to(first)


def neighbours(case):
    """A key that puts like cases together, since they share kernels and tend to fail together."""
    values = node_cases.tensors(case, "input") + node_cases.tensors(case, "output")
    large = (case / "lowered.mlir").stat().st_size > 6000
    return large, sorted({value.data_type for value in values}), case.name


def compile_all(cases, device, folder):
    folder.mkdir(parents=True, exist_ok=True)
    distinct = {function_name(case): case for case in sorted(cases, key=neighbours)}.values()

    def rejection(case):
        return program(case, folder).with_suffix(".log")

    def remaining():
        return [c for c in distinct if not (program(c, folder).exists() or rejection(c).exists())]

    def job(group, log):
        seconds = CPU_SECONDS_PER_CASE * len(group)
        return partial(compile_together, group, device, folder), log, seconds

    todo = remaining()
    groups = (todo[i : i + CASES_PER_MODULE] for i in range(0, len(todo), CASES_PER_MODULE))
    in_children(job(group, folder / f"with_{group[0].name}.log") for group in groups)
    # Only a case that fails alone counts as rejected.
    in_children(job([case], rejection(case)) for case in remaining())
