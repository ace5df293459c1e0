"""What the readers make of sound files and of damaged ones."""

import io
import json
import os
import struct
from pathlib import Path

import gguf
import ml_dtypes
import numpy as np
import pytest
import safetensors
from harness import BUILD, SANITIZED, assert_refused, run, succeeded
from parameter_files import SAVERS, save, save_gguf, save_irpa, save_safetensors, save_shards

DUMP = BUILD / "bin/halyard_dump_parameters"
MODES = ["file", "preload", "mmap"]
PAIR = {"first": np.arange(6, dtype=np.float32).reshape(2, 3), "second": np.ones(2, np.float32)}


def entries(path, mode="file"):
    """The type, shape and bytes of each name."""
    stream = io.BytesIO(succeeded(run(DUMP, path, mode, text=False)))
    found = {}
    while line := stream.readline():
        name, size, kind, *shape = line.decode().removesuffix("\n").split("\t")
        found[name] = (kind, [int(extent) for extent in shape], stream.read(int(size)))
    return found


def contents(path, mode="file"):
    return {name: entry[2] for name, entry in entries(path, mode).items()}


def bytes_of(arrays):
    return {name: array.tobytes() for name, array in arrays.items()}


def assert_bad(path, *phrases):
    assert_refused(run(DUMP, path), 1, f"opening {path}: ", *phrases)


def patch(path, offset, layout, *values):
    with Path(path).open("r+b") as file:
        file.seek(offset)
        file.write(struct.pack("<" + layout, *values))
    return path


def after(path, text):
    return path.read_bytes().index(text) + len(text)


def edit_header(edit):
    """PAIR as safetensors, with other text for its header."""
    path = save_safetensors("a.safetensors", PAIR)
    data = path.read_bytes()
    end = 8 + int.from_bytes(data[:8], "little")
    header = edit(data[8:end])
    assert header != data[8:end]
    path.write_bytes(struct.pack("<Q", len(header)) + header + data[end:])
    return path


@pytest.mark.parametrize("mode", MODES)
def test_safetensors_agree_with_their_package(mode):
    random = np.random.default_rng(1)
    types = [*"?bBhHiIlLefdF", ml_dtypes.bfloat16, ml_dtypes.float8_e4m3fn, ml_dtypes.float8_e5m2]
    arrays = {np.dtype(t).name: random.integers(0, 99, (3, 5)).astype(t) for t in types}
    arrays |= {
        "scalar": np.array(2.5),
        "empty": np.ones((0, 4)),
        'é "\\ 層': np.ones(1),
        "": np.ones(3),
    }
    arrays["longer than one read"] = random.integers(0, 256, 9 << 20, np.uint8)
    path = save_safetensors("a.safetensors", arrays, {"format": "np", "shape": "{["})
    expected = safetensors.deserialize(path.read_bytes())
    assert entries(path, mode) == {n: (e["dtype"], e["shape"], e["data"]) for n, e in expected}


@pytest.mark.parametrize(("dtype", "count"), [("F4", 48), ("F6_E2M3", 32), ("F8_E8M0", 24)])
def test_safetensors_of_types_that_numpy_lacks(dtype, count):
    path = edit_header(
        lambda h: h.replace(b'"F32","shape":[2,3]', b'"%s","shape":[%d]' % (dtype.encode(), count))
    )
    expected = dict(safetensors.deserialize(path.read_bytes()))["first"]
    assert entries(path)["first"] == (dtype, [count], expected["data"])


@pytest.mark.parametrize(("alignment", "mode"), [(None, "file"), (8, "preload"), (256, "mmap")])
def test_gguf_agrees_with_its_package(alignment, mode):
    random = np.random.default_rng(2)

    def prepare(writer):
        if alignment:
            writer.add_custom_alignment(alignment)
        for kind in ["uint8", "int8", "uint16", "int16", "int32", "uint64", "int64", "float64"]:
            getattr(writer, f"add_{kind}")(kind, 1)
        writer.add_bool("bool", True)
        writer.add_token_list([f"token {i}" for i in range(5000)])
        writer.add_token_scores([0.5] * 5000)
        writer.add_array("nested", [["a", "bc"], ["d"]])
        for kind, (_, size) in gguf.GGML_QUANT_SIZES.items():
            blocks = random.integers(0, 256, (2, 3, 5 * size), np.uint8)
            writer.add_tensor(kind.name, blocks, raw_dtype=kind)

    path = save_gguf("a.gguf", PAIR, prepare)
    expected = {
        tensor.name: (tensor.tensor_type.name, list(tensor.shape[::-1]), tensor.data.tobytes())
        for tensor in gguf.GGUFReader(path).tensors
    }
    assert entries(path, mode) == expected
    assert entries(patch(path, 4, "I", 2), mode) == expected


@pytest.mark.parametrize("mode", MODES)
def test_an_archive_with_splats(mode):
    patterns = [np.array([7], np.int8), np.array([1.5], np.float32), np.array([1 + 2j])]
    splats = {each.dtype.name: (each, 48) for each in patterns}
    expected = {name: np.resize(each, 48 // each.nbytes) for name, (each, _) in splats.items()}
    assert contents(save_irpa("a.irpa", PAIR, splats), mode) == bytes_of(PAIR | expected)


# In an archive of PAIR: the header's fields, and the two entries.
NEXT, COUNT, TABLE, DATA, FIRST, SECOND = 16, 32, 40, 72, 96, 176


@pytest.mark.parametrize("mode", MODES)
def test_archives_may_be_chained_and_entries_erased_or_share_bytes(mode):
    head = save_irpa("a.irpa", PAIR)
    patch(head, SECOND + 60, "QQ", 4, 8)
    assert contents(head, mode)["second"] == PAIR["first"].tobytes()[4:12]
    patch(patch(head, FIRST + 8, "I", 0), NEXT, "Q", head.stat().st_size)
    head.write_bytes(head.read_bytes() + save_irpa("b.irpa", {"third": np.ones(3)}).read_bytes())
    assert contents(head, mode) == bytes_of({"second": np.float32([1, 2]), "third": np.ones(3)})


@pytest.mark.parametrize("suffix", SAVERS)
def test_a_file_may_be_empty_of_parameters_and_have_any_name(suffix):
    assert contents(save(f"none.{suffix}", {}), "preload") == {}
    assert contents(save(f"a.{suffix}", PAIR).rename("blob")) == bytes_of(PAIR)


def test_shards_are_found_beside_a_link_to_their_index():
    for folder in ("blobs", "snapshot"):
        Path(folder).mkdir()
    index = save_shards("snapshot/model.json", PAIR)
    index.symlink_to(index.rename("blobs/1f2e").resolve())
    assert contents(index) == bytes_of(PAIR)


def test_an_index_as_editors_save_it():
    index = save_shards("a.json", PAIR)
    text = index.read_text()
    index.write_text(text, "utf-8-sig", newline="\r\n")
    assert contents(index) == bytes_of(PAIR)
    for encoding in ("utf-16", "utf-16-le"):
        index.write_text(text, encoding)
        assert_bad(index, "UTF-16", "UTF-8")


@pytest.mark.parametrize(
    ("old", "new", "phrase"),
    [
        (b'"second"', b'"first"', 'the parameter "first" appears twice'),
        (b'"shape":[2]', b'"shape":[2],"shape":[2]', "its shape appears twice"),
        (
            b'{"first"',
            b'{"__metadata__":{},"__metadata__":{},"first"',
            "__metadata__ appears twice",
        ),
        (b"[24,32]", b"[20,28]", 'the parameter "second" overlaps "first"'),
        (b"[24,32]", b"[28,36]", 'a gap of 4 bytes before the parameter "second"'),
        (b"[24,32]", b"[32,24]", "data_offsets must be"),
        (b"[24,32]", b"[24,32,40]", "data_offsets must be"),
        (b"[2,3]", b"[2,4]", "F32 [2, 4] takes 32 bytes, but its data_offsets span 24"),
        (b"[2,3]", b"[-2,-3]", "whole numbers"),
        (b"[2,3]", b"[2.0,3]", "whole numbers"),
        (b"[2,3]", b"6", "its shape is not a list"),
        (b"[2,3]", b"[%d,3]" % (2**62 + 2), "too large"),
        (b"[2,3]", b"[6" + b",1" * 64 + b"]", "65 dimensions"),
        (b'"F32","shape":[2,3]', b'"F4","shape":[49]', "does not fill whole bytes"),
        (b'"F32"', b'"F31"', 'its dtype, "F31", is unknown'),
        (b'"dtype":"F32",', b"", "it has no dtype"),
        (b'{"first"', b'{"x":1,"first"', 'the parameter "x" is not described'),
        (b'{"first"', b'{"__metadata__":' + b"[" * 200, "nest 128 deep"),
        (b"first", b"fir\xffst", "not UTF-8 at offset 13"),
        (b"}}", b"}", "malformed"),
        (b"}}", b"}}x", "malformed"),
        (b"}}", b"}}\0x", "a zero byte"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_a_bad_safetensors_header(old, new, phrase):
    assert_bad(edit_header(lambda header: header.replace(old, new, 1)), phrase)


def test_safetensors_may_hide_no_bytes():
    path = save_safetensors("a.safetensors", PAIR)
    path.write_bytes(path.read_bytes() + b"more")
    assert_bad(path, "4 bytes after the last parameter")


@pytest.mark.parametrize(
    ("anchor", "offset", "layout", "value", "phrase"),
    [
        (b"GGUF", 0, "I", 1, "GGUF version 1, but only 2 and 3"),
        (b"GGUF", 0, "I", 4, "GGUF version 4, but only 2 and 3"),
        (b"alignment", 4, "I", 0, "general.alignment is 0, but must be a nonzero multiple of 8"),
        (b"alignment", 4, "I", 12, "general.alignment is 12"),
        (b"alignment", 0, "I", 5, "must be a uint32"),
        (b"architecture", 0, "I", 13, '"general.architecture": its type, 13, is unknown'),
        (b"first", 0, "I", 65, "65 dimensions"),
        (b"first", 4, "Q", 2**63, "too large"),
        (b"first", 20, "I", 4, 'the parameter "first": its ggml type, 4, is unknown'),
        (b"first", 20, "I", 12, "its rows have 3 elements, but Q4_K comes in blocks of 256"),
        (b"first", 24, "Q", 8, "its offset, 8, is not a multiple of the alignment, 64"),
        (b"first", 24, "Q", 2**64 - 64, "cut short or damaged"),
        (b"other", -5, "5s", b"first", 'the parameter "first" appears twice'),
    ],
)
def test_a_bad_gguf_header(anchor, offset, layout, value, phrase):
    arrays = PAIR | {"other": np.ones(1)}
    path = save_gguf("a.gguf", arrays, lambda writer: writer.add_custom_alignment(64))
    assert_bad(patch(path, after(path, anchor) + offset, layout, value), phrase)


def test_big_endian_gguf_is_not_misread():
    assert_bad(save_gguf("a.gguf", PAIR, endianess=gguf.GGUFEndian.BIG), "big-endian")


@pytest.mark.parametrize(
    ("offset", "layout", "value", "phrase"),
    [
        (4, "H", 1, "IRPA version 1.0, but only 0.0"),
        (8, "Q", 96, "must have 88"),
        (NEXT, "Q", 2**64 - 1, "claims another"),
        (NEXT, "Q", 1024, "no header at offset 1024"),
        (COUNT, "Q", 3, "claims 3 entries, but its table ends after 2"),
        (DATA, "Q", 2**64 - 1, "cut short or damaged"),
        (FIRST, "Q", 0, "entry 0 claims 0 bytes"),
        (FIRST, "Q", 60, "its entry has only 60 bytes"),
        (FIRST + 8, "I", 3, 'the parameter "first": it refers to another file'),
        (FIRST + 8, "I", 9, "its kind of entry, 9, is unknown"),
        (FIRST + 20, "Q", 2**64 - 1, "name lies outside"),
        (FIRST + 68, "Q", 1000, "claims 1000 bytes at offset 0 of the data"),
    ],
)
def test_a_bad_archive(offset, layout, value, phrase):
    assert_bad(patch(save_irpa("a.irpa", PAIR), offset, layout, value), phrase)


@pytest.mark.parametrize("period", [0, 3, 32])
def test_a_bad_splat(period):
    path = save_irpa("a.irpa", {}, {"p": (np.ones(1), 64)})
    assert_bad(patch(path, FIRST + 84, "B", period), f"it repeats {period} bytes")


@pytest.mark.parametrize(
    ("weight_map", "phrase"),
    [
        ({"first": "gone"}, 'the shard "gone": No such file'),
        ({"third": "a.safetensors"}, 'it lacks the parameter "third"'),
        ({"first": "a.json"}, "not a .safetensors file"),
        ({"first": "b/../../a.safetensors"}, "not a file within the index's folder"),
        ({"first": "/a.safetensors"}, "not a file within the index's folder"),
        ({"first": 1}, 'no file name for "first"'),
        (None, "it has no weight_map"),
    ],
)
def test_a_bad_index(weight_map, phrase):
    save_safetensors("a.safetensors", PAIR)
    Path("a.json").write_text(json.dumps({"weight_map": weight_map}))
    assert_bad("a.json", phrase)


@pytest.mark.parametrize("suffix", ["irpa", "safetensors", "gguf"])
@pytest.mark.parametrize("size", [20, 50, 5000])
def test_a_download_that_stopped_early(suffix, size):
    path = save(f"a.{suffix}", {"w": np.ones(1000)})
    os.truncate(path, size)
    assert_bad(path, "cut short")


def test_files_of_other_kinds():
    np.savez("a.npz", **PAIR)
    os.mkfifo("pipe")
    Path("empty").touch()
    Path("pointer").write_text("version https://git-lfs.github.com/spec/v1\n")
    Path("page").write_text("<!DOCTYPE html>\n")
    for name, phrase in [
        ("a.npz", "a zip archive"),
        ("pipe", "regular file"),
        ("empty", "the file is empty"),
        ("pointer", "git lfs pull"),
        ("page", 'it starts with "<!DOCTYPE html>'),
        (".", "a folder"),
        ("gone", "No such file"),
    ]:
        assert_bad(name, phrase)


@pytest.mark.parametrize(
    ("suffix", "anchor", "offset", "value", "phrase"),
    [
        ("safetensors", b"", 0, 2**64 - 1, "100 MB at most"),
        ("safetensors", b"", 0, 100_000_001, "100 MB at most"),
        ("safetensors", b"", 0, 100_000_000, "a zero byte"),
        ("gguf", b"GGUF", 4, 2**33, "claims 8589934592 parameters"),
        ("gguf", b"GGUF", 4, 10**6, 'the parameter "" appears twice'),
        ("gguf", b"GGUF", 12, 2**33, "claims 8589934592 keys"),
        ("gguf", b"GGUF", 20, 2**33, "a key of its metadata claims"),
        ("gguf", b"architecture", 4, 2**33, "256 MiB at most"),
        ("gguf", b"tokens", 8, 2**32, "256 MiB at most"),
        ("gguf", b"first", -13, 2**33, "a name claims 8589934592 bytes"),
        ("irpa", b"", COUNT, 2**33, "claims 8589934592 parameters"),
        ("irpa", b"", TABLE + 8, 2**62, "cut short or damaged"),
        ("irpa", b"", FIRST + 28, 2**33, "a name claims 8589934592 bytes"),
    ],
)
def test_huge_claims_are_refused_in_little_memory(suffix, anchor, offset, value, phrase):
    """The file is sparse, and so large that its size bounds nothing."""
    if suffix == "gguf":
        zeros = {"first": np.zeros(2)}
        path = save_gguf("a.gguf", zeros, lambda writer: writer.add_token_list(["a"]))
    else:
        path = save(f"a.{suffix}", PAIR)
    patch(path, after(path, anchor) + offset, "Q", value)
    os.truncate(path, 1 << 36)
    # A sanitizer reserves terabytes.
    limit = [] if SANITIZED else ["prlimit", f"--as={100 << 20}"]
    process = run(*limit, DUMP, path)
    path.unlink()
    assert_refused(process, 1, phrase)


@pytest.mark.parametrize(("start", "filler"), [(b'"', b"a"), (b"", b"1"), (b"[", b"[],")])
def test_a_huge_value_is_refused_in_little_memory(start, filler):
    path = edit_header(lambda _: b'{"__metadata__":' + start + filler * (60_000_000 // len(filler)))
    limit = [] if SANITIZED else ["prlimit", f"--as={100 << 20}"]
    process = run(*limit, DUMP, path)
    path.unlink()
    assert_refused(process, 1, "16 MiB at most")


def test_long_metadata_is_read_past():
    metadata = dict.fromkeys(("tags", "thumbnail"), "a" * (9 << 20))
    assert contents(save_safetensors("a.safetensors", PAIR, metadata)) == bytes_of(PAIR)
