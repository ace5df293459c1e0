"""Runs the README and the pages in docs/.

In a `console` block, each `$ ` command must print the lines under it, standard error included, and
`...` stands for any text. A command that fails must show its last line. Each runs in its own shell,
in one scratch folder for the page. `sh` blocks are for setting up, and are not run. A block after
the line `<!-- from: PATH -->` must appear in that file as it stands.
"""

import os
import re
import subprocess
import sys
import textwrap
from pathlib import Path

import pytest
from harness import BUILD, SOURCE, for_mpirun, need_examples, need_vulkan, over_the_cuda_double, run

PAGES = sorted([*SOURCE.glob("README.md"), *SOURCE.glob("docs/*.md")])
BLOCK = re.compile(
    r"(?:<!-- from: (?P<origin>\S+) -->\s*)?^ *```(?P<language>\w*)\n(?P<body>.*?)^ *```$",
    re.MULTILINE | re.DOTALL,
)
COMMAND = re.compile(r"^\$ ((?:.*\\\n)*.*)\n((?:(?!\$ ).*\n)*)", re.MULTILINE)


def blocks(page):
    return list(BLOCK.finditer(page.read_text(encoding="utf-8")))


def commands(page):
    """Each command of a page, with the output shown for it."""
    bodies = [
        textwrap.dedent(each["body"]) for each in blocks(page) if each["language"] == "console"
    ]
    assert all(body.startswith("$ ") for body in bodies), f"a block in {page} has no command"
    return [pair for body in bodies for pair in COMMAND.findall(body)]


def shows(shown, status, printed):
    lines = shown.rstrip().splitlines()
    if status != 0 and (not lines or lines[-1].strip() == "..."):
        return False
    pattern = "".join(
        ".*?" if line.strip() == "..." else ".*?".join(map(re.escape, line.split("..."))) + "\n"
        for line in lines
    )
    printed = "".join(line.rstrip() + "\n" for line in printed.rstrip().splitlines())
    return re.fullmatch(pattern, printed, re.DOTALL) is not None


@pytest.mark.parametrize(
    ("shown", "status", "printed", "verdict"),
    [
        ("a\n...\nb ... d\n", 0, "a\nx\ny\nb c d\n", True),
        ("a\n...\n", 0, "a\n", True),
        ("a.c\n", 0, "abc\n", False),
        ("", 0, "noise\n", False),
        ("...\n", 1, "error\n", False),
        ("error\n", 1, "error\n", True),
    ],
)
def test_the_rule_for_shown_output(shown, status, printed, verdict):
    assert shows(shown, status, printed) == verdict


@pytest.mark.parametrize("page", [page for page in PAGES if commands(page)], ids=lambda p: p.name)
def test_commands_print_what_is_shown(page):
    need_examples()
    if "vulkan" in str(commands(page)):
        need_vulkan()
    environment = over_the_cuda_double() if "=cuda" in str(commands(page)) else os.environ
    for folder in ("core", "examples", "plugins", "runtime"):
        Path(folder).symlink_to(SOURCE / folder)
    Path("build/release").mkdir(parents=True)
    for folder in ("bin", "lib", "kernels"):
        Path("build/release", folder).symlink_to(BUILD / folder)
    if "mpirun" in str(commands(page)):
        environment = for_mpirun()
    tools = Path(sys.executable).parent, Path(os.environ["HALYARD_TEST_NVCC"]).parent
    path = ":".join(map(str, [BUILD / "bin", *tools, os.environ["PATH"]]))
    for command, shown in commands(page):
        process = run(
            *("bash", "-o", "pipefail", "-c", command),
            stderr=subprocess.STDOUT,
            env={**environment, "PATH": path},
        )
        assert shows(shown, process.returncode, process.stdout), (
            f"$ {command}\nended with status {process.returncode} and printed:\n{process.stdout}"
        )


def test_quoted_code_is_current():
    quotations = [(page, block) for page in PAGES for block in blocks(page) if block["origin"]]
    if not quotations:
        pytest.skip("no page quotes a file")
    for page, block in quotations:
        source = (SOURCE / block["origin"]).read_text(encoding="utf-8")
        assert block["body"] in source, f"{page.name} misquotes {block['origin']}"


def test_the_chart_shows_the_present_figures():
    drawn = run(sys.executable, SOURCE / "scripts/draw_chart.py", SOURCE / "docs/performance.md")
    assert drawn.stdout == (SOURCE / "docs/calls.svg").read_text(encoding="utf-8")
