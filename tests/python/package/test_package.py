"""The package as a whole: its installed layout, its stubs, its manual and its example."""

import ast
import asyncio
import inspect
import json
import os
import re
import signal
import subprocess
import sys
from pathlib import Path

import halyard
import hub_models
import numpy as np
import pytest
from harness import BUILD, CMAKE, KERNELS, PATIENCE, SOURCE, need_vulkan, run, succeeded
from support import PROGRAMS

SCALE = PROGRAMS / "python_scale.vmfb"


def test_the_installed_layout_works_when_moved():
    need_vulkan()
    for component in "Unspecified", "python":
        succeeded(run(CMAKE, "--install", BUILD, "--component", component, "--prefix", "first"))
    Path("site packages").mkdir()
    Path("first").rename("site packages/halyard")
    options = {"env": {**os.environ, "PYTHONPATH": str(Path("site packages").absolute())}}
    trial = Path(__file__).with_name("trial.py")
    assert "ran" in succeeded(run(sys.executable, trial, SCALE, KERNELS / "saxpy.spv", **options))
    assert "local-task" in succeeded(run(sys.executable, "-m", "halyard", "devices", **options))
    assert all(Path("site packages/halyard", name).exists() for name in ("py.typed", "_native.pyi"))


def test_the_stub_is_that_of_the_module():
    succeeded(run(sys.executable, SOURCE / "scripts/make_stub.py", "fresh.pyi"))
    committed = SOURCE / "python/halyard/_native.pyi"
    fresh, old = (
        ast.unparse(ast.parse(each.read_text())) for each in (Path("fresh.pyi"), committed)
    )
    assert fresh == old, f"run PYTHONPATH={BUILD}/python scripts/make_stub.py {committed}"


def test_everything_public_has_a_docstring():
    for name in halyard.__all__:
        thing = getattr(halyard, name)
        members = vars(thing).items() if inspect.isclass(thing) else ()
        for label, each in [(name, thing), *members]:
            if not label.startswith("_") and label not in ("send", "throw", "close"):
                # A compiled function's first line is its signature.
                assert re.sub(r"^\w+\(.*", "", each.__doc__ or "").strip(), f"{name}: {label}"


def test_the_manual_prints_what_it_shows():
    """The page's `python` blocks run as one script. A comment `# -> TEXT` is a line of output."""
    need_vulkan()
    page = (SOURCE / "docs/python.md").read_text(encoding="utf-8")
    script = "".join(re.findall(r"^```python\n(.*?)^```$", page, re.MULTILINE | re.DOTALL))
    Path("scale.vmfb").symlink_to(SCALE)
    Path("traced.vmfb").symlink_to(PROGRAMS / "tour.vmfb")
    Path("saxpy.spv").symlink_to(KERNELS / "saxpy.spv")
    shown = re.findall(r"# -> (.*)", script)
    assert len(shown) > 5 and succeeded(run(sys.executable, "-c", script)).splitlines() == shown


def test_the_example_serves_concurrent_requests():
    try:
        hub_models.source(hub_models.MINILM)
        hub_models.download(hub_models.MINILM, "tokenizer.json")
    except hub_models.Unavailable as reason:
        pytest.skip(str(reason))
    texts = [
        b"A cat sleeps.",
        b"The kitten is having a long nap.",
        b"Interest rates rose.",
        b"\xff",
    ]

    async def ask(port, text):
        reader, writer = await asyncio.open_connection("127.0.0.1", port)
        writer.write(text + b"\r\n")
        answer = json.loads(await reader.readline())
        writer.close()
        return answer

    async def clients(port):
        return await asyncio.gather(*(ask(port, each) for each in texts)), await ask(port, texts[0])

    command = [sys.executable, "-B", SOURCE / "examples/models/serve_embeddings.py", "--port=0"]
    with subprocess.Popen(
        command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True
    ) as server:
        try:
            port = int(server.stdout.readline().rpartition(":")[2])
            together, alone = asyncio.run(asyncio.wait_for(clients(port), PATIENCE))
            server.send_signal(signal.SIGINT)
            assert server.communicate(timeout=PATIENCE) == ("", "")
        finally:
            server.kill()
    cat, kitten, rates = (np.array(answer["vector"]) for answer in together[:3])
    assert cat @ kitten > 0.5 > cat @ rates and "UTF-8" in together[3]["error"]
    np.testing.assert_allclose(cat, alone["vector"], atol=1e-4)
