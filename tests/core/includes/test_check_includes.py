"""scripts/check_includes.py, on a small tree with one include planted in it."""

import subprocess
import sys
from pathlib import Path

import pytest

SCRIPT = Path(__file__).parents[3] / "scripts/check_includes.py"
HEADERS = [
    "core/include/halyard/device.hpp",
    "core/include/halyard/driver.h",
    "core/memory/pool.hpp",
    "core/schedule/operation.hpp",
    "drivers/cuda/queue.hpp",
    "formats/tensor/npy.hpp",
    "runtime/vm/context.hpp",
    "support/text.hpp",
    "tests/frozen/halyard/device.hpp",
]


def check(root, source, include):
    for path, text in [*((header, "") for header in HEADERS), (source, f"\n#include {include}\n")]:
        (root / path).parent.mkdir(parents=True, exist_ok=True)
        (root / path).write_text(text)
    result = subprocess.run([sys.executable, SCRIPT, root], capture_output=True, text=True)
    assert result.stderr == ""
    return result.returncode, result.stdout


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("core/schedule/a.cpp", '"memory/pool.hpp"'),
        ("core/memory/a.cpp", "<vector>"),
        ("drivers/cuda/graphs/a.cpp", '"queue.hpp"'),
        ("drivers/vulkan/a.cpp", "<halyard/driver.h>"),
        ("runtime/hal/a.cpp", '"formats/tensor/npy.hpp"'),
        ("tests/core/unit/a.cpp", '"schedule/operation.hpp"'),
        ("build/generated.cpp", '"schedule/operation.hpp"'),
    ],
)
def test_allows(tmp_path, source, include):
    assert check(tmp_path, source, include) == (0, "")


@pytest.mark.parametrize(
    "include",
    [
        '"schedule/operation.hpp"',
        "<schedule/operation.hpp>",
        '"../schedule/operation.hpp"',
        '"core/schedule/operation.hpp"',
        '"base/../schedule/operation.hpp"',
    ],
)
def test_refuses_an_upward_include_however_it_is_spelled(tmp_path, include):
    assert check(tmp_path, "core/memory/a.cpp", include) == (
        1,
        "core/memory/a.cpp:2: core/memory may not include core/schedule/operation.hpp\n",
    )


@pytest.mark.parametrize(
    ("source", "include"),
    [
        ("core/include/halyard/a.hpp", "support/text.hpp"),
        ("drivers/vulkan/a.cpp", "halyard/device.hpp"),
        ("drivers/vulkan/a.cpp", "cuda/queue.hpp"),
        ("runtime/hal/a.cpp", "memory/pool.hpp"),
        ("runtime/include/halyard/a.hpp", "vm/context.hpp"),
        ("tools/a.cpp", "vm/context.hpp"),
        ("tests/core/a.cpp", "memory/pool.hpp"),
    ],
)
def test_refuses_what_is_private(tmp_path, source, include):
    status, output = check(tmp_path, source, f'"{include}"')
    assert status == 1
    assert output.startswith(f"{source}:2: ")
    assert output.endswith(f"{include}\n")


@pytest.mark.parametrize("source", ["core/misc/a.cpp", "core/a.cpp", "extras/a.cpp"])
def test_refuses_a_folder_that_the_table_does_not_list(tmp_path, source):
    status, output = check(tmp_path, source, "<vector>")
    assert status == 1
    assert output.startswith(f"{source}: its folder is not in the table")
