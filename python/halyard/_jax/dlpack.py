"""Exports arrays through DLPack as copies on the host, since JAX refuses unknown platforms."""

from typing import Any

import jax
import numpy as np

from halyard._jax import internals

_HOST = (1, 0)  # kDLCPU, device 0


def _is_ours(array: Any) -> bool:
    return any(each.platform == internals.PLATFORM for each in array.sharding.device_set)


def install() -> None:
    export = internals.ARRAY_CLASS.__dlpack__
    locate = internals.ARRAY_CLASS.__dlpack_device__

    def dlpack(self: jax.Array, **options: Any) -> Any:
        if not _is_ours(self):
            return export(self, **options)
        if options.pop("copy", None) is False:
            raise BufferError("an array on a Halyard device cannot be exported without a copy")
        # The consumer may write, so it must not get the host copy that the array caches.
        with jax.ensure_compile_time_eval():
            copy = jax.device_put(np.array(self), jax.local_devices(backend="cpu")[0])
        return export(copy, **options)

    def dlpack_device(self: jax.Array) -> Any:
        return _HOST if _is_ours(self) else locate(self)

    internals.ARRAY_CLASS.__dlpack__ = dlpack
    internals.ARRAY_CLASS.__dlpack_device__ = dlpack_device
