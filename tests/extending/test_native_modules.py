"""--module=FILE.so. iree-run-module cannot load these, so NumPy is the reference."""

import shutil
from pathlib import Path

import numpy as np
import pytest
from harness import BUILD, HALYARD, SANITIZED, assert_refused, need_vulkan, run, succeeded

SAMPLE = BUILD / "plugins/sample_module.so"
PROBE = BUILD / "tests/extending/probe_module.so"
PROGRAMS = BUILD / "programs"


def call(modules, function, *flags, command=HALYARD):
    modules = [f"--module={each}" for each in modules]
    return run(command, "run", *modules, f"--function={function}", *flags)


def with_sample(function, *flags, sample=SAMPLE, program="uses_module"):
    return call([sample, PROGRAMS / f"{program}.vmfb"], function, *flags)


def with_probe(function, *flags, suffix="@open_probe"):
    return call([f"{PROBE}{suffix}", PROGRAMS / "uses_probe.vmfb"], function, *flags)


def probe(function, *flags, entry="open_probe"):
    return call([f"{PROBE}@{entry}"], function, *flags)


def assert_fails(process, *phrases):
    """As assert_refused, where a call stack may follow."""
    assert process.returncode == 1 and not process.stdout, process.stderr
    for phrase in phrases:
        assert phrase in process.stderr


@pytest.mark.parametrize(
    ("program", "device"),
    [
        ("uses_module", "local-task"),
        ("uses_module", "template"),
        ("uses_module_fences", "local-task"),
        ("uses_module_fences", "local-sync"),
        ("uses_module_vulkan", "vulkan"),
    ],
)
def test_an_asynchronous_function_between_two_kernels(program, device):
    if device == "vulkan":
        need_vulkan()
    x = np.random.default_rng(1).standard_normal(10_001, dtype=np.float32)
    np.save("x.npy", x)
    flags = [f"--device={device}", f"--driver_path={BUILD / 'plugins/template'}"]
    flags += ["--input=@x.npy", "--output=@out.npy"]
    succeeded(with_sample("sorted_distances", *flags, program=program))
    np.testing.assert_allclose(np.load("out.npy"), np.sort(np.abs(x)), rtol=1e-6)


@pytest.mark.parametrize("device", ["local-task", "template"])
def test_a_type_of_the_module_and_a_string(device):
    flags = [f"--device={device}", f"--driver_path={BUILD / 'plugins/template'}"]
    printed = succeeded(with_sample("average", *flags, "--input=2xf32=1,2", "--input=3xf32=3,4,6"))
    assert printed == f"mean of both: {np.mean([1, 2, 3, 4, 6])}\nEXEC @average\n"


def test_an_error_of_the_module_has_its_message_and_the_call_stack():
    process = with_sample("average", "--input=0xf32=", "--input=0xf32=")
    assert_fails(
        process, "nothing has been added to the mean", "in sample.mean.print", "in module.average"
    )


@pytest.mark.parametrize(
    ("name", "suffix", "first"),
    [
        ("a.so", "", 1),
        ("a.so", "?first=7", 7),
        ("a.so", "@?first=7", 7),
        ("a.so.1.2", "@halyard_module_entry?first=%37", 7),
        ("me@work?/a@b.so", "@halyard_module_entry", 1),
    ],
)
def test_ways_to_name_a_module(name, suffix, first):
    Path(name).parent.mkdir(exist_ok=True)
    shutil.copy(SAMPLE, name)
    printed = succeeded(with_sample("tickets", sample=name + suffix))
    assert printed == f"EXEC @tickets\nresult[0]: i64={first}\nresult[1]: i64={first + 1}\n"


def test_a_program_in_a_folder_that_is_named_like_a_module():
    Path("a.so@b").mkdir()
    shutil.copy(PROGRAMS / "uses_module.vmfb", "a.so@b/c.vmfb")
    assert "i64=2" in succeeded(call(["a.so@b/c.vmfb", SAMPLE], "tickets"))


@pytest.mark.parametrize("entry", ["open_probe", "longer", "shorter"])
def test_numbers_of_each_type_whatever_the_size_of_the_tables(entry):
    inputs = [f"--input={each}" for each in (-5, 2**40, 0.5, 0.25)]
    assert succeeded(probe("mix", *inputs, entry=entry)).split()[3::2] == [
        "f64=1.25",
        "f32=1.5",
        f"i64={2**40 + 1}",
        "i32=-4",
    ]


def test_bytes_in_and_out_of_a_program_with_no_device():
    succeeded(with_probe("greeting", "--output=@out.npy", suffix="@open_probe?greeting=a/b%26"))
    assert np.load("out.npy").tobytes() == b"a/b&you"


def test_a_function_may_signal_for_itself():
    assert succeeded(probe("relay")) == "EXEC @relay\n"


def test_two_fences_do_not_make_a_function_asynchronous():
    assert succeeded(probe("pair", "--input=(null)", "--input=(null)")) == "EXEC @pair\n"


def test_a_buffer_is_readable():
    succeeded(probe("as_tensor", "--input=&6xi8", "--output=@out.npy"))
    assert np.load("out.npy").shape == (6,)


@pytest.mark.parametrize(
    ("function", "phrase"),
    [
        ("write_to_a_constant", "the bytes are a constant"),
        ("await_a_broken_fence", "timed out: 1\n  in probe.await"),
        ("pass_another_type", "argument 0: expected a probe.token, but got a vm.buffer"),
    ],
)
def test_what_a_program_gets_wrong(function, phrase):
    assert_fails(with_probe(function), phrase)


@pytest.mark.parametrize(
    ("number", "phrase"),
    list(
        enumerate(
            [
                "result 0: expected a hal.buffer_view, but got a probe.token",
                "result 0: expected a hal.buffer_view, but got null",
                "threw: out of ideas",
                "not in the module's array",
                "past the limit of 2^60 bytes",
                "4 bytes at offset 6 reach outside a hal.buffer_view of 8 bytes",
                "expected a tensor, a buffer or bytes, but got a probe.token",
                "0 is not HY_MAP_READ",
                "expected a hal.fence, but got a probe.token",
            ]
        )
    ),
)
def test_what_a_module_gets_wrong(number, phrase):
    assert_refused(probe("misuse", f"--input={number}", "--input=2xi32=1"), 1, phrase)


def test_a_failure_in_finish_reaches_the_caller():
    assert_refused(probe("too_late"), 1, "finishing probe.too_late: `finish` cannot create")


def test_null_is_refused_unless_the_function_takes_it():
    assert_refused(probe("increment", "--input=(null)"), 1, "argument 0", "but got null")


@pytest.mark.parametrize(
    ("entry", "phrase"),
    [
        ("", "does not export halyard_module_entry"),
        ("absent", "does not export absent"),
        ("declining", "declining gave no module for version 1"),
        ("newer_abi", "built for version 2 of halyard/module.h, but this is version 1"),
        ("dotted", "a name with no dot"),
        ("no_array", "their array is null"),
        ("unknown_type", 'the function "f": "float" is not i32'),
        ("null_call", "its `call` is null"),
        ("unknown_flag", "0x2, need a later release"),
        ("lone_finish", "its last two arguments must be fences"),
        ("repeated", 'two functions are named "f"'),
        ("taken_name", 'a type named "tensor" already'),
        ("open_probe?greting=x", "no option 'greting', but there are: greeting"),
        ("open_probe?greeting", "not written as key=value"),
        ("open_probe?greeting=a&greeting=b", "given twice"),
    ],
)
def test_a_module_that_does_not_open(entry, phrase):
    assert_refused(probe("mix", entry=entry), 1, f"loading {PROBE}", phrase)


@pytest.mark.parametrize(
    ("sample", "phrase"),
    [
        ("absent.so@entry?a=b", "loading absent.so: No such file"),
        (f"{SAMPLE}?first=soon", "initialising module sample: the option first is 'soon'"),
        (f"{PROBE}@open_probe", "needs module sample, which is not loaded"),
        (f"{PROBE}@empty_sample", "imports sample.ticket, but module sample lacks it"),
        (f"{PROBE}@other_sample", "imports sample.ticket as () -> (i64), but "),
    ],
    ids=["file", "value", "module", "import", "signature"],
)
def test_a_module_that_does_not_suit_the_program(sample, phrase):
    assert_refused(with_sample("tickets", sample=sample), 1, phrase)


def test_a_module_that_is_too_old():
    process = with_probe("greeting", suffix="@older_probe")
    assert_refused(process, 1, "needs version 3 or later of module probe, which has version 2")


@pytest.mark.parametrize(("length", "phrase"), [(0, "not a shared object"), (5000, "truncated")])
def test_a_damaged_file(length, phrase):
    Path("a.so").write_bytes(SAMPLE.read_bytes()[:length])
    assert_refused(with_sample("tickets", sample="a.so"), 1, "loading a.so", phrase)


@pytest.mark.parametrize("suffix", ["", "@iree_vm_dynamic_module_create"])
def test_a_module_for_the_other_runtime_is_not_called(suffix):
    source = "void iree_vm_dynamic_module_create(void) { __builtin_trap(); }"
    succeeded(run("cc", "-shared", "-fPIC", "-xc", "-", "-o", "a.so", input=source))
    assert_refused(with_sample("tickets", sample="a.so" + suffix), 1, "a module for IREE's runtime")


@pytest.mark.skipif(SANITIZED, reason="it adds nothing under a sanitizer")
def test_both_samples_build_and_run_from_an_installed_tree(prefix):
    for name in ("sample_module", "sample_imports"):
        source = prefix / "share/halyard" / name / f"{name}.c"
        strict = ["-std=c11", "-pedantic-errors", "-Wall", "-Werror", "-I", prefix / "include"]
        succeeded(run("cc", *strict, "-shared", "-fPIC", "-Wl,-z,defs", source, "-o", f"{name}.so"))
    command = prefix / "bin/halyard"
    modules = ["sample_module.so", PROGRAMS / "uses_module.vmfb"]
    process = call(modules, "sorted_distances", "--input=2xf32=-4,1", command=command)
    assert "2xf32=1 4" in succeeded(process)
    flags = ["--executable_plugin=sample_imports.so", "--input=1xi32=1073741824"]
    process = call([PROGRAMS / "uses_imports.vmfb"], "reverse_bits", *flags, command=command)
    assert "1xi32=2" in succeeded(process)
