"""Counts the GoogleTest, pytest and conformance cases inside the tests of a CTest JUnit report.

It reads what each test printed: the frameworks' own reports overwrite each other when CTest runs
one program several times at once, and a crash leaves none. One written test may run many times,
with other parameters or on other devices, so the tests in the sources are counted too.
"""

import re
import sys
from collections import Counter
from dataclasses import dataclass, field
from pathlib import Path
from xml.etree import ElementTree

GTEST_PASSED = re.compile(r"^\[  PASSED  \] (\d+) tests?\.$", re.MULTILINE)
GTEST_SKIPPED = re.compile(r"^\[  SKIPPED \] (\d+) tests?[.,]", re.MULTILINE)
GTEST_FAILURE = re.compile(r"^\[  FAILED  \] .* \(\d+ ms\)$", re.MULTILINE)
GTEST_SKIP = re.compile(r"^\S.*:\d+: Skipped\n(.*)$", re.MULTILINE)
PYTEST_TOTALS = re.compile(r"^=* ?((?:\d+ \w+(?:, )?)+) in \d[\d.]*s", re.MULTILINE)
PYTEST_SKIP = re.compile(r"^SKIPPED \[(\d+)\] \S+ (.*)$", re.MULTILINE)
CONFORM_TOTALS = re.compile(r"^(\d+) passed, (\d+) failed, (\d+) skipped\s*\Z", re.MULTILINE)
CONFORM_SKIP = re.compile(r"^skipped (\d+): (.*)$", re.MULTILINE)
SCRIPT_SKIP = re.compile(r"skipped: (.*)")

TESTS = Path(__file__).resolve().parents[1] / "tests"
# For each kind of test, the files that hold it and the start of a definition.
DEFINITIONS = {
    "conformance": ("*.cpp", r"^CASE\("),
    "GoogleTest": ("*.cpp", r"^ *TEST(_[FP])?\("),
    "pytest": ("test_*.py", r"^ *(async )?def test_"),
}


@dataclass
class Counts:
    passed: int = 0
    failed: int = 0
    skipped: int = 0
    skip_reasons: Counter[str] = field(default_factory=Counter)

    def add_gtest_cases(self, output: str) -> None:
        self.passed += sum(map(int, GTEST_PASSED.findall(output)))
        self.failed += len(GTEST_FAILURE.findall(output))
        self.skipped += sum(map(int, GTEST_SKIPPED.findall(output)))
        self.skip_reasons.update(GTEST_SKIP.findall(output))

    def add_pytest_cases(self, output: str) -> None:
        for totals in PYTEST_TOTALS.findall(output)[-1:]:
            results = Counter({kind: int(n) for n, kind in re.findall(r"(\d+) (\w+)", totals)})
            self.passed += results["passed"]
            self.failed += results["failed"] + results["error"] + results["errors"]
            self.skipped += results["skipped"] + results["xfailed"]
        for count, reason in PYTEST_SKIP.findall(output):
            self.skip_reasons[reason] += int(count)

    def add_conformance_cases(self, totals: re.Match[str]) -> None:
        self.passed, self.failed, self.skipped = map(int, totals.groups())
        for count, reason in CONFORM_SKIP.findall(totals.string):
            self.skip_reasons[reason] += int(count)


def count_cases(test: ElementTree.Element) -> Counts:
    counts = Counts()
    output = test.findtext("system-out", "")
    if totals := CONFORM_TOTALS.search(output):
        counts.add_conformance_cases(totals)
    else:
        counts.add_gtest_cases(output)
        counts.add_pytest_cases(output)
    has_cases = counts.passed + counts.failed + counts.skipped > 0

    # CTest has the last word: it sees crashes and leaks, and knows which failures are expected.
    not_run = test.find("skipped")
    skipped = test.get("status") == "disabled" or (
        not_run is not None and not_run.get("message", "").startswith("SKIP_")
    )
    if test.get("status") == "run":
        counts.passed += counts.failed if has_cases else 1
        counts.failed = 0
    elif not skipped:
        counts.failed = max(counts.failed, 1)
    elif not has_cases:
        counts.skipped = 1
        reason = SCRIPT_SKIP.match(output)
        counts.skip_reasons[reason[1] if reason else test.get("name", "")] += 1
    return counts


def count_written(files: str, definition: str) -> int:
    texts = (file.read_text(encoding="utf-8") for file in TESTS.rglob(files))
    return sum(len(re.findall(definition, text, re.MULTILINE)) for text in texts)


def main(report: str) -> None:
    tests = [count_cases(test) for test in ElementTree.parse(report).iter("testcase")]
    for reason, count in sum((test.skip_reasons for test in tests), Counter[str]()).most_common():
        print(f"skipped {count}: {reason or 'no reason given'}")
    passed = sum(test.passed for test in tests)
    failed = sum(test.failed for test in tests)
    skipped = sum(test.skipped for test in tests)
    written = {kind: count_written(*definition) for kind, definition in DEFINITIONS.items()}
    kinds = ", ".join(f"{count} {kind}" for kind, count in written.items())
    runs = passed + failed + skipped
    print(f"{sum(written.values())} written tests in the project ({kinds}); {runs} runs here:")
    print(f"{passed} passed, {failed} failed, {skipped} skipped")


if __name__ == "__main__":
    main(sys.argv[1])
