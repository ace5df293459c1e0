"""The CUDA rows of the benchmarks, over the libcuda double and with no GPU."""

import json
import os
import re
from pathlib import Path

from harness import BUILD, over_the_cuda_double, run, succeeded

BENCH = BUILD / "bin/halyard_bench"
FIGURE = re.compile(r"\d (ns|µs|ms)\b")


def run_cuda_rows(environment):
    """The reason under each row, all of which must be skipped and show no figure."""
    printed = succeeded(run(BENCH, "--filter=CUDA", "--json=rows.json", env=environment))
    rows = json.loads(Path("rows.json").read_text())
    assert [row["target"] for row in rows] == [1.15, 1.05, 1.052, 1.052]
    assert all(row["ratio"] is None and not row["met"] for row in rows)
    assert not FIGURE.search(printed), printed
    reasons = re.findall(r"  skipped\n +(.*)", printed)
    assert len(reasons) == len(rows), printed
    return reasons


def test_the_rows_verify_their_work_over_the_double_and_give_no_figure():
    for reason in run_cuda_rows(over_the_cuda_double()):
        assert re.fullmatch("both sides gave the right result, but .* is not hardware", reason)


def test_a_failure_of_the_baseline_fails_the_run():
    environment = {**over_the_cuda_double(), "CUDA_DOUBLE_FAIL": "cuGraphUpload:1:2"}
    process = run(BENCH, "--filter=upload", "--filter=CUDA", env=environment)
    assert process.returncode == 1 and not process.stderr
    assert "FAILED\n    raw CUDA got error 2 from cuGraphUpload\n" in process.stdout


def test_the_rows_are_skipped_with_the_reason_where_there_is_no_gpu():
    for reason in run_cuda_rows({**os.environ, "CUDA_VISIBLE_DEVICES": ""}):
        assert "cuda" in reason.lower()


def test_a_row_has_to_match_every_filter():
    process = run(BENCH, "--filter=CUDA", "--filter=Vulkan")
    assert process.returncode == 2
    assert process.stderr == "halyard_bench: no row has 'CUDA' and 'Vulkan' in its name\n"
