"""The compiler's flags and the rewrites for a model on a device, best first.

No flag here changes what a model computes, beyond the order in which a sum is taken.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import TypeAlias

from halyard_compile import user_flags, weights_file
from halyard_compile.contents import Contents, contents_of
from halyard_compile.description import DeviceDescription, Target
from halyard_compile.model import Model
from halyard_compile.request import Request
from halyard_compile.rewrites import (
    channels_last,
    convolutions,
    fusion,
    large_weights,
    narrow_integers,
    products,
    weight_views,
)

Rewrite: TypeAlias = Callable[[Model, DeviceDescription], None]

# Every model has a recipe of this name, which has only the rewrites that it cannot do without.
PLAIN = "plain"

_ALWAYS = (
    "--iree-input-type=none",
    # By default the compiler computes with f32 in place of f64, on the host as well as in kernels.
    "--iree-input-demote-f64-to-f32=false",
    # From O1 up, the compiler would remove the checks of sizes and indices.
    "--iree-opt-strip-assertions=false",
)
# What the compiler derives from a weight in a file, it derives at start-up and keeps beside it.
_NO_COPIES_OF_WEIGHTS = "--iree-opt-const-expr-hoisting=false"
_LOOPS_AS_BRANCHES = (
    "--iree-preprocessing-pass-pipeline=builtin.module(util.func(convert-scf-to-cf))"
)
_SEPARATE_BINDINGS = "--iree-scheduling-optimize-bindings=false"
_O3 = "--iree-opt-level=O3"

_HEAVY = (
    *("linalg.matmul", "linalg.batch_matmul", "linalg.conv", "linalg.depthwise_conv"),
    *("linalg.contract", "linalg.quantized", "linalg.softmax", "iree_linalg_ext.attention"),
)
# With fewer, there is little to fuse.
_MANY_OPERATIONS = 32


@dataclass(frozen=True)
class Recipe:
    name: str
    flags: Sequence[str] = ()
    rewrites: Sequence[Rewrite] = ()
    only_for_tuning: bool = False


def target_flags(target: Target, users: Sequence[str]) -> list[str]:
    """The device's flags, less those that would hide a target which the user names."""
    given = {user_flags.name_of(flag) for flag in users}
    flags = list(target.flags)
    if "iree-llvmcpu-target-cpu" in given:
        return [flag for flag in flags if not flag.startswith("--iree-llvmcpu-target-cpu-features")]
    if target.backend == "vulkan-spirv" and any(name.startswith("iree-vulkan-") for name in given):
        flags = user_flags.override(flags, ["--iree-hal-target-device=vulkan"])
        if architecture := target.settings.get("architecture"):
            flags.append(f"--iree-vulkan-target={architecture}")
    return flags


def _layout(convolve: Rewrite | None, *last: Rewrite) -> list[Rewrite]:
    first = [channels_last.apply, convolve] if convolve else [channels_last.apply]
    return [*first, products.flatten, weight_views.fold, *last, products.untranspose]


def _vectors_hold_only_integers(target: Target) -> bool:
    features = set(target.settings.get("features", "").split(","))
    with_floats = {"+v", "+zve32f", "+zve64f", "+zve64d"}
    return bool(features & {"+zve32x", "+zve64x"}) and not features & with_floats


def _for_cpu(contents: Contents, target: Target, request: Request, embeds: bool) -> list[Recipe]:
    common = [
        "--iree-llvmcpu-debug-symbols=false",
        "--iree-llvmcpu-stack-allocation-limit=262144",
        "--iree-llvmcpu-reassociate-fp-reductions",  # without it, no sum is vectorised
    ]
    if _vectors_hold_only_integers(target):
        # LLVM crashes on some vectors of floats that it would have to take apart.
        common.append("--iree-llvmcpu-target-vector-width-in-bytes=4")
    # Only the compiler's data tiling needs its library of kernels, which is slow to link.
    users_tile = any("data-tiling" in flag or "ukernel" in flag for flag in request.flags)
    no_library = [
        "--iree-llvmcpu-enable-ukernels=none",
        "--iree-llvmcpu-link-ukernel-bitcode=false",
    ]
    flags = common if users_tile else [*common, *no_library]
    pack = [] if users_tile else [products.pack]

    recipes = []
    if contents.count(*_HEAVY):
        awkward = _layout(convolutions.multiply_awkward, *pack)
        every = _layout(convolutions.multiply_all, *pack)
        unpacked = _layout(convolutions.multiply_awkward)
        recipes += [
            Recipe("fast", [*flags, _O3], awkward),
            Recipe("less-fused", flags, awkward),
            Recipe("unpacked", [*flags, _O3], unpacked, only_for_tuning=True),
        ]
        if contents.count("linalg.conv"):
            recipes.append(Recipe("im2col", [*flags, _O3], every, only_for_tuning=True))
        if embeds:
            # This kind of data tiling packs the weights while compiling, and not at start-up.
            tiling = [*common, _O3, "--iree-global-opt-data-tiling"]
            rewrites = _layout(convolutions.multiply_all)
            recipes.append(Recipe("data-tiling", tiling, rewrites, only_for_tuning=True))
    else:
        is_small = contents.count("linalg.generic") < _MANY_OPERATIONS
        recipes.append(Recipe("fast", [*flags, _O3], [weight_views.fold], only_for_tuning=is_small))
    lenient = [*flags, "--iree-llvmcpu-fail-on-large-vector=false"]
    return [*recipes, Recipe(PLAIN, flags), Recipe("unfused", lenient, [fusion.prevent])]


def _for_gpu(contents: Contents, target: Target) -> list[Recipe]:
    is_vulkan = target.backend == "vulkan-spirv"
    flags: list[str] = []
    needed: list[Rewrite] = [large_weights.split]
    if is_vulkan:
        # Merged bindings span many tensors, and so pass the limit on the length of one.
        flags.append(_SEPARATE_BINDINGS)
        needed += [narrow_integers.widen, fusion.separate_selections]

    recipes = []
    if contents.count(*_HEAVY):
        usual = [*_layout(convolutions.multiply_awkward if is_vulkan else None), *needed]
        recipes += [Recipe("fast", flags, usual), Recipe("O3", [*flags, _O3], usual, True)]
        if contents.count("linalg.conv"):
            recipes.append(Recipe("im2col", flags, [*_layout(convolutions.multiply_all), *needed]))
    else:
        recipes.append(Recipe("O3", [*flags, _O3], needed, only_for_tuning=True))
    plain = [products.flatten, *needed]
    return [
        *recipes,
        Recipe(PLAIN, flags, plain),
        Recipe("unfused", flags, [*plain, fusion.prevent]),
    ]


def _for_loops(recipes: Sequence[Recipe]) -> Recipe:
    """The compiler crashes on some of StableHLO's loops, and schedules others in a cycle."""
    usual = next(each for each in recipes if not each.only_for_tuning)
    # A loop's slice would get a binding of its own, at an offset that Vulkan may refuse.
    flags = [flag for flag in usual.flags if flag != _SEPARATE_BINDINGS]
    return Recipe("branches", [*flags, _LOOPS_AS_BRANCHES], usual.rewrites)


def choose(model: Model, request: Request) -> list[Recipe]:
    target = request.device.target or request.device.host
    contents = contents_of(model.module)
    embeds = request.weights_file is None and not weights_file.parameters_of(model.module)
    if target.backend == "llvm-cpu":
        recipes = _for_cpu(contents, target, request, embeds)
    elif target.backend in ("vulkan-spirv", "cuda"):
        recipes = _for_gpu(contents, target)
    else:
        recipes = [Recipe(PLAIN)]
    if model.clamps_indices and contents.count("scf.while", "scf.for"):
        recipes.insert(0, _for_loops(recipes))
    shared = [
        *_ALWAYS,
        *target_flags(target, request.flags),
        *[_NO_COPIES_OF_WEIGHTS] * (not embeds),
    ]
    needed = [fusion.separate_strided_slices]
    return [
        Recipe(each.name, user_flags.override(shared, each.flags), [*needed, *each.rewrites])
        for each in recipes
        if request.tune or not each.only_for_tuning
    ]
