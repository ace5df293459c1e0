"""Finds the drivers that pip has installed, by the entry points of the group halyard.drivers."""

import importlib.util
import os
from collections.abc import Iterator, Sequence
from importlib.metadata import entry_points
from pathlib import Path


def installed() -> Iterator[Path]:
    """An entry point NAME names the package that holds the driver's file. Nothing is imported."""
    for entry in entry_points(group="halyard.drivers"):
        found = importlib.util.find_spec(entry.module.partition(".")[0])
        for root in (found and found.submodule_search_locations) or ():
            file = Path(root, *entry.module.split(".")[1:], f"libhalyard_driver_{entry.name}.so")
            if file.exists():
                yield file


def with_installed(driver_path: Sequence[Path]) -> list[Path]:
    """The places to search, so that HALYARD_DRIVER_PATH still comes before an installed driver."""
    variable = [Path(each) for each in os.environ.get("HALYARD_DRIVER_PATH", "").split(":") if each]
    return [*driver_path, *variable, *installed()]
