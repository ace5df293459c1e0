"""Makes Halyard a platform of JAX, which calls initialize() through the group jax_plugins."""

import sys
from pathlib import Path

import halyard
from halyard import _drivers


def initialize() -> None:
    """Runs in every JAX process, so it opens no device and traces nothing."""
    # These import JAX, which a program that merely walks this package may not have.
    from halyard._jax import dlpack, internals, rules

    def options() -> dict[str, str | int]:
        return {
            "python": sys.executable,
            "driver_path": ":".join(map(str, _drivers.with_installed([]))),
            "open": int(internals.PLATFORM in internals.requested_platforms()),
        }

    # A build tree links the package's files to the sources, so links must stay unresolved.
    internals.register_plugin(Path(halyard.__file__).parent / "lib/libhalyard_pjrt.so", options)
    requested = internals.requested_platforms()
    if internals.PLATFORM in requested and "cpu" not in requested:
        # DLPack exports go through JAX's own CPU backend.
        internals.request_platforms([*requested, "cpu"])
    rules.install()
    dlpack.install()
