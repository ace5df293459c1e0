"""Holds every use of JAX's private modules, so that their changes affect only this file."""

import functools
from collections.abc import Callable, Sequence
from pathlib import Path
from typing import Any

import jax
from jax._src import array, config, core, xla_bridge
from jax._src.interpreters import mlir
from jax._src.lax import lax, linalg

PLATFORM = "halyard"

Primitive = core.Primitive
ARRAY_CLASS: Any = array.ArrayImpl

# The CPU has priority 0, and installing Halyard must not move anyone's programs.
_PRIORITY = -100


def requested_platforms() -> list[str]:
    return [name for name in (config.jax_platforms.value or "").split(",") if name]


def request_platforms(names: Sequence[str]) -> None:
    config.config.update("jax_platforms", ",".join(names))  # type: ignore[no-untyped-call]


def register_plugin(library: Path, options: Callable[[], dict[str, str | int]]) -> None:
    xla_bridge._nonexperimental_plugins.add(PLATFORM)
    xla_bridge.register_plugin(
        PLATFORM, priority=_PRIORITY, library_path=str(library), options=options
    )
    # A failure must not stop programs that never asked for Halyard. The others still see it.
    xla_bridge._backend_factories[PLATFORM].fail_quietly = True
    mlir._platforms_with_donation.append(PLATFORM)


def find_primitive(name: str) -> Primitive | None:
    """Returns None for a primitive that this release of JAX lacks."""
    for module in (jax.lax, lax, linalg):
        found: Primitive | None = getattr(module, f"{name}_p", None)
        if found is not None:
            return found
    return None


def register(primitive: Primitive, function: Callable[..., Any]) -> None:
    """Lowers the primitive on this platform by tracing function(*operands, **parameters).

    The function may return NotImplemented to get JAX's default rule. It is not called when all
    results are empty.
    """

    def traced(*operands: jax.Array, **parameters: Any) -> Any:
        # The rules must not depend on how strict the user has asked JAX to be.
        with jax.numpy_dtype_promotion("standard"), jax.numpy_rank_promotion("allow"):
            result = function(*operands, **parameters)
        if result is NotImplemented:
            return native(primitive).bind(*operands, **parameters)
        return result

    def rule(context: Any, *operands: Any, **parameters: Any) -> Any:
        if all(0 in each.shape for each in context.avals_out):
            empty = [(each.shape, each.dtype) for each in context.avals_out]
            fill = mlir.lower_fun(lambda *_: [jax.lax.full(shape, 0, of) for shape, of in empty])
            return fill(context, *operands)
        # Weak types would change the types of results, and one device needs no shardings.
        plain = [core.ShapedArray(each.shape, each.dtype) for each in context.avals_in]
        lower = mlir.lower_fun(traced, multiple_results=primitive.multiple_results)
        return lower(context.replace(avals_in=plain), *operands, **parameters)

    mlir.register_lowering(primitive, rule, platform=PLATFORM)


@functools.cache
def native(primitive: Primitive) -> Any:
    """A twin with JAX's default rule, so that a rule can emit the real operation."""
    twin: Any = Primitive(f"{PLATFORM}_{primitive.name}")
    twin.multiple_results = primitive.multiple_results
    twin.def_effectful_abstract_eval(primitive.abstract_eval)
    mlir.register_lowering(twin, mlir._lowerings[primitive].rule)
    return twin


def without_sharding(parameters: dict[str, Any]) -> dict[str, Any]:
    """A rule reshapes its operands, so a sharding meant for the original result no longer fits."""
    return {name: None if name == "out_sharding" else each for name, each in parameters.items()}


def ragged_dot_general(*operands: Any, **parameters: Any) -> Any:
    """JAX's own expansion into masks and a product, which some releases use only on request."""
    parameters.pop("reduction_order", None)
    return lax._ragged_dot_general_impl(*operands, **parameters)
