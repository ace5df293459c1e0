"""What a user of JAX sees of the plugin, apart from the values of operations.

HALYARD_TEST_BUILD names a build with the `library` driver, which no wheel has.
"""

import os
import re
import subprocess
import sys
import textwrap
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import jax
import jax.numpy as jnp
import numpy as np
import pytest
from jax.sharding import Mesh, NamedSharding, PartitionSpec
from numpy.testing import assert_allclose, assert_array_equal
from perfetto_trace import Timeline

EXAMPLE = Path(__file__).resolve().parents[2] / "examples/jax/train.py"
IMPORTS = "import os, jax, jax.numpy as jnp, numpy as np\n"
TRACE = "trace?file=trace.pftrace&timing=commands"

# The evaluator takes small arrays, and compiled programs large ones.
SMALL, LARGE = (4, 6), (512, 768)
each_size = pytest.mark.parametrize("shape", [SMALL, LARGE], ids=["small", "large"])
each_mode = pytest.mark.parametrize("mode", ["auto", "always"])


@pytest.fixture(autouse=True)
def scratch_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)


def python(*arguments, **settings):
    """Runs a new interpreter on the default device. A setting of None removes that variable."""
    defaults = dict.fromkeys(["HALYARD_DEVICE", "HALYARD_JAX_COMPILE", "HALYARD_LOG"])
    merged = {**os.environ, **defaults, "JAX_PLATFORMS": "halyard", **settings}
    environment = {name: str(value) for name, value in merged.items() if value is not None}
    command = [sys.executable, *arguments]
    return subprocess.run(command, env=environment, capture_output=True, text=True, timeout=300)


def script(text, **settings):
    return python("-c", IMPORTS + textwrap.dedent(text), **settings)


def output_of(process):
    assert process.returncode == 0, process.stderr
    return process.stdout


def commands_on(driver):
    slices = Timeline("trace.pftrace").slices
    return [each.name for each in slices if each.track.startswith(f"{driver}://")]


def counting(shape):
    return np.arange(np.prod(shape), dtype=np.float32).reshape(shape)


@jax.jit
def advance(x):
    return 2 * x + 1


advance_in_place = jax.jit(advance, donate_argnums=0)


def test_installing_it_changes_no_default_and_opens_no_device():
    text = """
        assert jax.default_backend() == "cpu" and (jnp.ones(2) + 1).device.platform == "cpu"
        [device] = jax.devices("halyard")

        def has_driver():
            return "libhalyard_driver" in open("/proc/self/maps").read()

        assert not has_driver()
        assert (jax.device_put(1, device) + 1).item() == 2 and has_driver()
        print(device.device_kind)
    """
    process = script(text, JAX_PLATFORMS=None)
    assert (output_of(process), process.stderr) == ("local-task\n", "")


@pytest.mark.parametrize(
    ("name", "value", "cause"),
    [
        ("HALYARD_DEVICE", "local-task absent-chip", "absent-chip"),
        ("HALYARD_DEVICE", "local-task?colour=red", "colour"),
        ("HALYARD_JAX_COMPILE", "sometimes", "sometimes.*auto or always"),
    ],
)
def test_a_bad_setting_is_named(name, value, cause):
    process = script("jnp.ones(2)", **{name: value})
    assert process.returncode == 1
    assert re.search(f"RuntimeError: .*{name}.*{cause}", process.stderr), process.stderr


@each_size
def test_arrays_are_copied_between_devices(shape):
    first, second = jax.devices()[:2]
    source = advance(jax.device_put(counting(shape), first))
    copy = jax.device_put(source, second)
    source.delete()
    result = advance(copy)
    assert (copy.device, result.device) == (second, second)
    for device in (first, jax.devices("cpu")[0]):
        there = jax.device_put(result, device)
        assert there.device == device
        assert_array_equal(jax.device_put(there, second), 4 * counting(shape) + 3)


def test_arrays_are_copied_between_drivers():
    text = """
        host, gpu = jax.devices()
        assert (host.device_kind, gpu.device_kind) == ("local-task", "vulkan")
        for count in (5, 500_000):
            values = np.arange(count, dtype=np.float32)
            there = jax.device_put(jax.device_put(values, host), gpu) + 1
            back = jax.device_put(there, host)
            assert (there.device, back.device) == (gpu, host)
            np.testing.assert_array_equal(back, values + 1)
    """
    output_of(script(text, HALYARD_DEVICE="local-task vulkan"))


@each_size
@pytest.mark.parametrize(
    "view",
    [
        pytest.param(lambda x: x, id="dense"),
        pytest.param(lambda x: x.T, id="transposed"),
        pytest.param(lambda x: x[1::2, ::3], id="strided"),
        pytest.param(lambda x: x[::-1, ::-2], id="reversed"),
        pytest.param(lambda x: np.broadcast_to(x[1], x.shape), id="broadcast"),
        pytest.param(lambda x: x[:0], id="empty"),
    ],
)
def test_numpy_input_is_copied_whatever_its_strides(view, shape):
    source = counting(shape)
    array = jax.device_put(view(source))
    source[...] = -1
    assert_array_equal(array, view(counting(shape)), strict=True)


@each_size
def test_a_donated_array_is_deleted(shape):
    x = advance(counting(shape))
    result = advance_in_place(x)
    assert x.is_deleted()
    with pytest.raises((RuntimeError, ValueError), match="deleted"):
        advance(x)
    assert_array_equal(result, 4 * counting(shape) + 3)


@each_size
@pytest.mark.parametrize("share", [jnp.ravel, jax.jit(lambda x: x)], ids=["reshape", "identity"])
def test_donation_spares_an_earlier_result(share, shape):
    x = advance(counting(shape))
    earlier = share(x)
    result = advance_in_place(x).block_until_ready()
    assert_array_equal(np.ravel(earlier), 2 * counting(shape).ravel() + 1)
    assert_array_equal(result, 4 * counting(shape) + 3)


@each_size
def test_a_donated_argument_may_also_be_a_result(shape):
    both = jax.jit(lambda x: (advance(x), x), donate_argnums=0)
    result, same = both(advance(counting(shape)))
    assert_array_equal(result, 4 * counting(shape) + 3)
    assert_array_equal(same, 2 * counting(shape) + 1)


@each_size
def test_deleting_an_array_spares_the_calls_that_read_it(shape):
    x = advance(counting(shape))
    result = advance(x)
    x.delete()
    with pytest.raises(RuntimeError, match="deleted"):
        np.asarray(x)
    assert_array_equal(result, 4 * counting(shape) + 3)


@each_size
def test_dlpack_exports(shape):
    x = advance(counting(shape))
    exported = np.from_dlpack(x)
    with pytest.raises(BufferError, match="without a copy"):
        np.from_dlpack(x, copy=False)
    x.delete()
    assert_array_equal(exported, 2 * counting(shape) + 1)


@each_size
def test_dlpack_imports(shape):
    device = jax.devices()[0]
    for source in (counting(shape), jnp.asarray(counting(shape))):
        imported = jnp.from_dlpack(source, device=device)
        assert imported.device == device
        assert_array_equal(advance(imported), 2 * counting(shape) + 1)


@each_size
def test_memory_statistics_follow_an_array(shape):
    text = f"""
        [device] = jax.devices()
        before = device.memory_stats()["bytes_in_use"]
        x = jax.device_put(np.ones({shape}, np.float32)).block_until_ready()
        held = device.memory_stats()
        assert before + x.nbytes <= held["bytes_in_use"] <= held["bytes_limit"], held
        x.delete()
        after = device.memory_stats()
        assert after["bytes_in_use"] == before, after
        assert after["peak_bytes_in_use"] >= held["bytes_in_use"], (held, after)
    """
    output_of(script(text))


@each_mode
def test_a_chain_of_calls_returns_while_its_first_call_runs(mode):
    text = """
        endless = jax.jit(lambda x: jax.lax.while_loop(lambda x: x[0] > 0, jnp.sqrt, x))
        chain = [endless(np.ones(4, np.float32))]
        for _ in range(20):
            chain.append(chain[-1] + 1)
        chain.append(chain[-1].reshape(2, 2))
        chain.append(jax.device_put(chain[-2], jax.devices()[1]))
        chain.append(chain[-1] + 1)
        print(sum(each.is_ready() for each in chain), flush=True)
        os._exit(0)
    """
    process = script(text, HALYARD_DEVICE="local-task local-task", HALYARD_JAX_COMPILE=mode)
    assert output_of(process) == "0\n"


@each_mode
def test_exit_with_work_in_flight_is_clean(mode):
    text = """
        step = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda _, x: jnp.sin(x), x))
        x = np.ones(1000, np.float32)
        for _ in range(20):
            x = step(x)
    """
    process = script(text, HALYARD_JAX_COMPILE=mode)
    assert (process.returncode, process.stderr) == (0, "")


@each_size
def test_sharding_over_one_device_works(shape):
    mesh, rows = Mesh(jax.devices()[:1], ("rows",)), PartitionSpec("rows")
    sharding = NamedSharding(mesh, rows)
    x = jax.device_put(counting(shape), sharding)
    constrained = jax.jit(lambda x: advance(jax.lax.with_sharding_constraint(x, sharding)))
    mapped = jax.shard_map(advance, mesh=mesh, in_specs=rows, out_specs=rows)
    for function in (constrained, mapped, jax.jit(mapped)):
        assert_array_equal(function(x), 2 * counting(shape) + 1)


def test_a_collective_over_one_device_works():
    total = jax.shard_map(
        lambda x: jax.lax.psum(x, "rows"),
        mesh=Mesh(jax.devices()[:1], ("rows",)),
        in_specs=PartitionSpec("rows"),
        out_specs=PartitionSpec(),
    )
    assert_array_equal(jax.jit(total)(counting(SMALL)), counting(SMALL))


def shard_over_two_devices(x):
    sharding = NamedSharding(Mesh(jax.devices()[:2], ("rows",)), PartitionSpec("rows"))
    return advance(jax.device_put(x, sharding))


@pytest.mark.parametrize(
    ("function", "named"),
    [
        (shard_over_two_devices, "sharded.* 2 devices"),
        (jnp.linalg.eig, r"\beig\b"),
        (jax.jit(lambda x: jax.debug.print("{}", x)), "debug.(print|callback)"),
        (lambda x: jnp.asarray(x).astype(jnp.float8_e3m4), "float8_e3m4"),
        (lambda x: jax.device_put(x.astype(jnp.float8_e3m4)), "float8_e3m4"),
    ],
    ids=["sharded", "eig", "print", "computed type", "transferred type"],
)
def test_what_is_unsupported_is_named(function, named):
    with pytest.raises((RuntimeError, ValueError), match=named):
        jax.block_until_ready(function(counting((4, 4))))
    assert advance(1).item() == 3


def test_trivial_operations_need_no_compiler():
    text = """
        x = jnp.arange(12.0).reshape(3, 4)
        assert (jnp.tanh(x.T @ x)[1:, ::2] > 0).sum() == 6
        assert jax.grad(lambda x: (x * x).sum())(x)[2, 3] == 22
        assert jax.random.uniform(jax.random.key(0), (3,)).max() < 1
        large = jnp.ones((1000, 1000)).reshape(500, 2000).T
        assert jnp.concatenate([large, large])[3999, 499] == 1
    """
    settings = {"HALYARD_PYTHON": "/absent", "HALYARD_CACHE_DIR": Path.cwd()}
    process = script(text, **settings)
    assert (process.returncode, process.stderr) == (0, "")
    process = script(text, HALYARD_JAX_COMPILE="always", **settings)
    assert process.returncode == 1 and "/absent" in process.stderr


def test_shapes_share_one_compilation_of_an_elementwise_operation():
    text = """
        for shape in [(600, 700), (900, 500)]:
            x = np.random.default_rng(0).normal(size=shape).astype(np.float32)
            np.testing.assert_allclose(jnp.tanh(x), np.tanh(x), atol=1e-5)
    """
    cache = Path("cache").absolute()
    output_of(script(text, HALYARD_CACHE_DIR=cache))
    listing = output_of(python("-m", "halyard", "cache", HALYARD_CACHE_DIR=cache))
    assert listing.count(".mlir") == listing.count("tanh.mlir") == 1, listing


@each_size
def test_several_threads_call_at_once(shape):
    count = 4
    start = threading.Barrier(count)
    shared = advance(np.zeros(shape, np.float32))

    def work(number):
        start.wait()
        x = jax.device_put(np.full(shape, number, np.float32), jax.devices()[number % 2])
        for _ in range(10):
            x = advance_in_place(x)
            assert_array_equal(advance(shared), 3)
        return np.asarray(x)

    with ThreadPoolExecutor(count) as pool:
        for number, result in enumerate(pool.map(work, range(count))):
            assert_array_equal(result, 1024 * number + 1023)


def train(**settings):
    printed = output_of(python(EXAMPLE, "--steps=20", **settings))
    return [float(loss) for loss in re.findall(r"^step \d+: loss (\S+)$", printed, re.MULTILINE)]


@pytest.fixture(scope="module")
def cpu_losses():
    losses = train(JAX_PLATFORMS="cpu")
    assert losses[-1] < losses[0]
    return losses


@pytest.mark.parametrize("device", ["local-task", "vulkan"])
def test_the_example_trains_as_on_the_cpu_backend(device, cpu_losses):
    assert_allclose(train(HALYARD_DEVICE=device), cpu_losses, rtol=1e-4)


def test_the_example_multiplies_on_a_chip_that_has_only_a_library(cpu_losses):
    folder = Path(os.environ["HALYARD_TEST_BUILD"], "plugins/library")
    losses = train(HALYARD_DEVICE="library", HALYARD_DRIVER_PATH=folder, HALYARD_LAYERS=TRACE)
    assert_allclose(losses, cpu_losses, rtol=1e-4)
    assert sum("matmul" in name for name in commands_on("library")) >= 20


def test_memory_is_flat_over_a_long_training_that_keeps_its_losses():
    text = f"""
        import runpy
        example = runpy.run_path({str(EXAMPLE)!r})
        batch, layers = example["spirals"](256), example["make_layers"](jax.random.key(0))
        losses = []
        for number in range(10_000):
            layers, loss = example["step"](layers, *batch)
            losses.append(loss)
            if number in (999, 9_999):
                loss.block_until_ready()
                print(jax.devices()[0].memory_stats()["bytes_in_use"])
    """
    early, late = map(int, output_of(script(text)).split())
    assert late - early < 9_000 * 512  # the weights of one step take 69,000 bytes


def test_a_long_scatter_beside_an_open_loop_is_right_on_vulkan():
    text = """
        @jax.jit
        def count(rows, ones):
            sums = jnp.zeros((50, 40)).at[rows].add(ones)
            return jax.lax.while_loop(lambda x: x.max() < 100, lambda x: x * 2, sums)

        result = np.asarray(count(np.arange(3000) % 50, np.ones((3000, 40), np.float32)))
        print(result.min(), result.max())
    """
    assert script(text, HALYARD_DEVICE="vulkan").stdout == "120.0 120.0\n"


def test_products_reach_the_operations_of_the_device():
    text = """
        @jax.jit
        def products(a, image, filters, q, k, v):
            convolved = jax.lax.conv(image, filters, (1, 1), "SAME")
            return a @ a, convolved, jax.nn.dot_product_attention(q, k, v)

        shapes = [(128, 128), (1, 16, 32, 32), (16, 16, 3, 3), *3 * [(2, 128, 4, 32)]]
        jax.block_until_ready(products(*(np.ones(shape, np.float32) for shape in shapes)))
    """
    output_of(script(text, HALYARD_LAYERS=TRACE))
    reached = re.findall(r"halyard_([a-z]+)_\d+", " ".join(commands_on("local-task")))
    assert sorted(reached) == ["attention", "convolution", "matmul"]
