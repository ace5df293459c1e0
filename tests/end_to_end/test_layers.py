"""Finding, loading and ending layers, by --layer and by HALYARD_LAYERS."""

import os
import shutil
from pathlib import Path

import pytest
from harness import BUILD, assert_refused, dispatch, succeeded

LAYERS = BUILD / "tests/layers"
TALLY = LAYERS / "libhalyard_layer_tally.so"
JOB = ("--input=2xi32=7,8", "--result=2xi32")


def with_flags(*uris, path=LAYERS):
    return dispatch(*JOB, f"--driver_path={path}", *(f"--layer={uri}" for uri in uris))


def with_variable(*uris, path=LAYERS):
    variables = {"HALYARD_LAYERS": ";".join(uris), "HALYARD_DRIVER_PATH": str(path)}
    return dispatch(*JOB, env={**os.environ, **variables})


either_way = pytest.mark.parametrize("launch", [with_flags, with_variable])


@either_way
@pytest.mark.parametrize("path", [LAYERS, TALLY], ids=["folder", "file"])
def test_layers_see_the_job_and_finish_their_files(launch, path):
    printed = succeeded(launch("tally?file=one", "tally?file=t%3Bw%26o", path=path))
    assert printed == succeeded(dispatch(*JOB))
    assert int(Path("one").read_text()) == int(Path("t;w&o").read_text()) > 0


@either_way
def test_the_first_layer_sees_an_operation_first(launch):
    launch("tally?file=before", "faults?submit=1", "tally?file=after")
    assert (Path("before").read_text(), Path("after").read_text()) == ("1\n", "0\n")


@either_way
@pytest.mark.parametrize(
    ("option", "phrase"),
    [
        ("allocate=1&onward=true", "the faults layer failed allocation"),
        ("load=1", "the faults layer failed load 1"),
        ("submit=1", "the faults layer failed submission 1"),
        ("hand_over=1", "the faults layer failed hand-over 1"),
        ("lose=1", "was lost: the faults layer failed hand-over 1"),
        ("lose=1&hand_over=1", "was lost"),
    ],
)
def test_a_fault_fails_the_job(launch, option, phrase):
    assert_refused(launch(f"faults?{option}"), 1, phrase)


@either_way
def test_a_fault_that_is_not_reached_is_reported(launch):
    process = launch("faults?load=2")
    assert process.returncode == 0
    assert "load=2 was not reached: the count ended at 1" in process.stderr


@either_way
@pytest.mark.parametrize(
    ("uri", "status", "phrase"),
    [
        ("fault", 1, "there is no layer 'fault'; the known ones are: faults, flawed, "),
        ("faults,tally", 2, "'faults,tally' is not a layer"),
        ("../faults", 2, "is not a layer"),
        ("faults://0", 2, "is not a layer"),
        ("\ufefffaults?load=1", 2, "is not a layer"),
        ("faults", 2, "no fault is chosen"),
        ("faults?load", 2, "not written as key=value"),
        ("faults?load=1&load=2", 2, "given twice"),
        ("faults?lod=1", 2, "there is no option 'lod', but there are: allocate, load"),
        ("faults?load=0", 2, "counts from 1"),
        ("faults?load=-1", 2, "must be a whole number"),
        ("faults?load=99999999999999999999", 2, "must be a whole number"),
        ("faults?load=1&onward=2", 2, "from 0 to 1"),
        ("tally?file=absent/file", 1, "cannot create absent/file"),
    ],
)
def test_a_bad_layer_stops_the_job_and_ends_the_ones_before_it(launch, uri, status, phrase):
    process = launch("tally?file=earlier", uri)
    assert_refused(process, status, phrase)
    assert ("HALYARD_LAYERS" in process.stderr) == (launch is with_variable)
    assert Path("earlier").read_text() == "0\n"


@pytest.mark.parametrize(
    ("name", "origin", "phrase"),
    [
        ("future", LAYERS / "libhalyard_layer_flawed.so", "has version 2"),
        ("short", LAYERS / "libhalyard_layer_flawed.so", "lacks the required function create"),
        ("barren", LAYERS / "libhalyard_layer_flawed.so", "create function returned no table"),
        ("absent", LAYERS / "libhalyard_layer_flawed.so", "halyard_layer_entry returned no table"),
        ("driver", BUILD / "lib/libhalyard_driver_local-task.so", "does not export"),
        ("text", Path(__file__), "not a shared object"),
    ],
)
def test_a_plugin_that_cannot_be_used_is_explained(name, origin, phrase):
    shutil.copy(origin, f"libhalyard_layer_{name}.so")
    assert_refused(with_flags(name, path=Path.cwd()), 1, name, phrase)


def test_the_working_directory_is_not_searched():
    shutil.copy(TALLY, ".")
    assert_refused(with_variable("tally?file=one", path=""), 1, "there is no layer 'tally'")


def test_an_empty_variable_names_no_layer():
    assert succeeded(with_variable()) == succeeded(dispatch(*JOB))


@pytest.mark.parametrize("launch", [with_flags, with_variable])
def test_a_layer_that_cannot_finish_is_reported_and_spares_the_results(launch):
    process = launch("tally?file=/dev/full")
    assert process.returncode == 1
    assert process.stdout == succeeded(dispatch(*JOB))
    assert "ended with an error: writing the tally: No space left" in process.stderr
