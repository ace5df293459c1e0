"""A double of halyard_compile.step, for a Python that has this folder on its path.

Its model is a Python script, which it runs with `request`, `runner` and `outcome` at hand. The
program is always trials.mlir. Each compilation adds a line to the file that COMPILATIONS names.
"""

import os
import shutil
import sys
import types


def compile_model(request, runner):
    from halyard_compile.request import Outcome

    with open(os.environ["COMPILATIONS"], "a") as log:  # noqa: PTH123
        print(os.getpid(), file=log)
    shutil.copy(f"{os.environ['HALYARD_TEST_BUILD']}/programs/compile_trials.vmfb", request.output)
    outcome = Outcome("scripted", request.check and runner is not None, [], [], [])
    exec(request.source.read_text(), {"request": request, "runner": runner, "outcome": outcome})
    return outcome


def add_module(name, **members):
    sys.modules[name] = types.ModuleType(name)
    vars(sys.modules[name]).update(members)


add_module("halyard_compile.step", compile_model=compile_model)
# The compiler's bindings would take most of each test's time to load.
add_module("halyard_compile.compiler", installed_files=list, require_supported=list)
add_module("halyard_compile.user_flags", parse=list, files_read=lambda flags: [])
