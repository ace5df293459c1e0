"""Weights of the wrong type, and files that change while they are open."""

import os
from pathlib import Path

import halyard
import ml_dtypes
import numpy as np
import pytest
import safetensors.numpy

PROGRAM = Path(os.environ["HALYARD_TEST_BUILD"]) / "programs/python_weights.vmfb"
ONES = np.ones(4, np.float32)
SCALE = np.float32([1, 2, 3, 4])


def load(parameters):
    return halyard.load(PROGRAM, parameters={"model": parameters})


def scale_of(program):
    return np.asarray(program.main(ONES)).tolist()


def contents(values):
    """A .safetensors file whose data is aligned, so that a mapping of it is used in place."""
    header = b'{"scale":{"dtype":"F32","shape":[4],"data_offsets":[0,16]}}'.ljust(120)
    return len(header).to_bytes(8, "little") + header + values.tobytes()


@pytest.fixture
def file(tmp_path):
    path = tmp_path / "w.safetensors"
    path.write_bytes(contents(SCALE))
    return path


@pytest.mark.parametrize(
    ("array", "phrase"),
    [
        (np.ones(4), r"32 bytes \(F64 \[4\]\), but the program reads 16"),
        (np.ones(5, np.float32), r"20 bytes \(F32 \[5\]\), but the program reads 16"),
    ],
)
def test_a_wrong_array_is_refused(array, phrase):
    with pytest.raises(halyard.InvalidArgumentError, match=f'"scale".*{phrase}'):
        load(halyard.Parameters.from_arrays({"scale": array}))


def test_bytes_and_unchecked_parameters_are_taken_as_they_are():
    raw = halyard.Parameters.from_arrays({"scale": SCALE.view(np.uint8)})
    longer = halyard.Parameters.from_arrays({"scale": np.tile(SCALE, 2).view(np.int32)})
    assert scale_of(load(raw)) == scale_of(load(longer.unchecked())) == [1, 2, 3, 4]


@pytest.mark.parametrize("mode", ["file", "mmap"])
@pytest.mark.parametrize("restores_time", [False, True])
def test_a_rewritten_file_is_refused(file, mode, restores_time):
    before = file.stat()
    parameters = halyard.Parameters.open(file, mode)
    file.write_bytes(contents(ONES))
    if restores_time:
        os.utime(file, ns=(before.st_atime_ns, before.st_mtime_ns))
    for use in (lambda: load(parameters), lambda: np.asarray(parameters["scale"])):
        with pytest.raises(halyard.FailedPreconditionError, match=r'"scale".*changed after it was'):
            use()


def test_a_call_fails_once_a_file_that_it_uses_in_place_has_changed(file):
    mapped, copied = (load(halyard.Parameters.open(file, mode)) for mode in ("mmap", "file"))
    assert scale_of(mapped) == [1, 2, 3, 4]
    file.write_bytes(contents(ONES))
    with pytest.raises(halyard.FailedPreconditionError, match="changed after it was opened"):
        mapped.main(ONES)
    assert scale_of(copied) == [1, 2, 3, 4]


def test_a_change_during_a_load_is_refused(file):
    def rewrite(done, total):
        if done == 0:
            file.write_bytes(contents(ONES))

    with pytest.raises(halyard.FailedPreconditionError, match="changed after it was opened"):
        halyard.Parameters.open(file, "preload", progress=rewrite)
    with pytest.raises(halyard.FailedPreconditionError, match="changed after it was opened"):
        halyard.load(PROGRAM, parameters={"model": file}, progress=rewrite).main(ONES)


def test_a_file_for_updates_is_refused_if_its_header_changes(file):
    parameters = halyard.Parameters.open(file, "update")
    file.write_bytes(contents(ONES))
    assert scale_of(load(parameters)) == [1, 1, 1, 1]
    file.write_bytes(contents(ONES).replace(b"F32", b"I32"))
    with pytest.raises(halyard.FailedPreconditionError, match="changed after it was opened"):
        load(parameters)


@pytest.mark.parametrize("change", ["rename", "unlink", "chmod", "link", "replace"])
def test_a_file_whose_bytes_stay_is_still_read(file, change):
    parameters, other = halyard.Parameters.open(file), file.with_name("other")
    if change == "replace":
        other.write_bytes(contents(ONES))
    {
        "rename": lambda: file.rename(other),
        "unlink": file.unlink,
        "chmod": lambda: file.chmod(0o400),
        "link": lambda: os.link(file, other),
        "replace": lambda: other.replace(file),
    }[change]()
    assert scale_of(load(parameters)) == [1, 2, 3, 4]


def test_8_bit_floats_are_read_as_such(file):
    arrays = {"a": SCALE.astype(ml_dtypes.float8_e4m3fn), "b": SCALE.astype(ml_dtypes.float8_e5m2)}
    safetensors.numpy.save_file(arrays, file)
    for name, entry in halyard.Parameters.open(file).items():
        found = np.asarray(entry)
        assert (found.dtype, found.tobytes()) == (arrays[name].dtype, arrays[name].tobytes())


def test_a_miss_among_many_names_finds_those_that_start_or_end_alike():
    parameters = halyard.Parameters.from_arrays({f"layer.{i}.bias": ONES for i in range(500)})
    assert parameters.get("layer.77.bais", 5) == 5
    for wrong in ("layer.77.bais", "model.layer.77.bias"):
        with pytest.raises(KeyError, match=r'nearest are "layer\.77\.bias"'):
            parameters[wrong]
