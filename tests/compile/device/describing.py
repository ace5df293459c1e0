"""Describing the test drivers' devices, and compiling for them by hand."""

from pathlib import Path

from halyard_compile import description
from harness import BUILD, HALYARD, run, succeeded
from iree.compiler.tools.binaries import find_tool

TEST_DRIVERS = f"--driver_path={BUILD / 'tests/drivers'}"


def text_of(uri, **options):
    return succeeded(run(HALYARD, "devices", f"--describe={uri}", TEST_DRIVERS, **options))


def described(uri, **options):
    return description.from_json(text_of(uri, **options))


def pretend(settings, **options):
    """The URI of a device with those settings, or those properties if it is given no back end."""
    options["settings"] = ";".join(f"{k}:{v}".replace(" ", "~") for k, v in settings.items())
    return "described?" + "&".join(f"{key}={value}" for key, value in options.items() if value)


def compile_text(source, flags):
    """The compiler must print nothing, not even a warning of a feature that it does not know."""
    succeeded(run(find_tool("iree-compile"), "-", "-o", "program.vmfb", *flags, input=source))
    return Path("program.vmfb").read_bytes()
