"""The operators that end an object detector."""

import itertools
import math
from collections.abc import Sequence

from halyard_compile.errors import UnsupportedError
from halyard_compile.importers.onnx import layout, loops, maths, symbolic, tensors
from halyard_compile.importers.onnx.algebra import reduce
from halyard_compile.importers.onnx.elements import (
    Element,
    clamp,
    constant,
    maximum,
    minimum,
    where,
)
from halyard_compile.importers.onnx.function import require_at_most
from halyard_compile.importers.onnx.layout import (
    apply,
    combine,
    convert,
    multiply,
    transpose,
    widen,
    with_shape,
)
from halyard_compile.importers.onnx.loops import Step
from halyard_compile.importers.onnx.nodes import Node, Results, lowers
from halyard_compile.importers.onnx.operators.indexing import true_positions
from halyard_compile.importers.onnx.operators.reductions import position_of_extreme
from halyard_compile.importers.onnx.symbolic import Size
from halyard_compile.importers.onnx.tensors import Tensor, generate, read, reshape
from halyard_compile.importers.onnx.types import FLOAT32, INT32, INT64


def _overlap(a: Sequence[Element], b: Sequence[Element], is_centred: bool) -> Element:
    """The intersection of two boxes over their union."""

    def edges(box: Sequence[Element], axis: int) -> tuple[Element, Element]:
        p, q = box[axis], box[axis + 2]
        return (p - q / 2, p + q / 2) if is_centred else (minimum(p, q), maximum(p, q))

    shared = area = other_area = constant(1, FLOAT32)
    for axis in (0, 1):
        (low, high), (other_low, other_high) = edges(a, axis), edges(b, axis)
        shared = shared * maximum(minimum(high, other_high) - maximum(low, other_low), 0)
        area, other_area = area * (high - low), other_area * (other_high - other_low)
    return where(shared > 0, shared / (area + other_area - shared), 0)


@lowers("NonMaxSuppression")
def _non_max_suppression(node: Node) -> Results:
    """Each round of a loop takes the best box that is left of every class, and drops its like."""
    scores, is_centred = node[1], node.flag("center_point_box")
    batch, classes, count = scores.shape
    boxes = with_shape(node[0], (batch, count, 4), "the boxes")
    sides = [layout.pick(boxes, 2, n) for n in range(4)]
    # The compiler fails on a loop that it knows to run at most once. A spare round takes no box.
    longest = 2 if count == 1 else count
    rounds = symbolic.clamp(tensors.integer(node.optional(2) or tensors.scalar(0)), 0, longest)
    most, least = (
        reshape(node.optional(n) or tensors.scalar(x, FLOAT32), ())
        for n, x in ((3, 0), (4, -math.inf))
    )
    if rounds == 0:
        return tensors.full((0, 3), 0, INT64)

    def body(_: Size, state: list[Tensor]) -> Step:
        (left,) = state
        best = reshape(position_of_extreme(left, 2), (batch, classes))

        def remains(at: list[Element]) -> Element:
            chosen = read(best, at[:2])
            pair = ([read(side, [at[0], box]) for side in sides] for box in (chosen, at[2]))
            is_dropped = _overlap(next(pair), next(pair), is_centred) > read(most, [])
            return where(is_dropped | chosen.equals(at[2]), -math.inf, read(left, at))

        top = reduce(left, [2], "max", keep=False)
        taken = combine(lambda box, score: where(score > -math.inf, box, -1), best, top)
        rest = generate(left.shape, remains)
        goes_on = combine(lambda score: score > -math.inf, reduce(rest, range(3), "max"))
        return Step([rest], [(layout.unsqueeze(taken, 0), 0)], tensors.integer(goes_on))

    candidates = combine(lambda score, limit: where(score > limit, score, -math.inf), scores, least)
    taken = transpose(loops.repeat(rounds, [candidates], body)[1], (1, 2, 0))
    done, taken = taken.shape[2], reshape(taken, [taken.count])
    places = true_positions(combine(lambda box: box >= 0, taken))

    def entry(at: list[Element]) -> Element:
        place = read(places, at[:1])
        group = place / done
        return where(
            at[1].equals(0),
            group / classes,
            where(at[1].equals(1), group % classes, read(taken, [place])),
        )

    return generate((*places.shape, 3), entry)


@lowers("RoiAlign")
def _roi_align(node: Node) -> Results:
    if node.choice("mode", "avg", "max") == "max":
        raise UnsupportedError('its attribute mode="max" is not supported')
    x, images = widen(node[0]), node[2]
    regions = with_shape(convert(node[1], x.dtype), (images.count, 4), "the regions")
    modes = "half_pixel", "output_half_pixel"
    transform = node.choice(
        "coordinate_transformation_mode", *(modes if node.opset >= 16 else modes[::-1])
    )
    scale, ratio = node.real("spatial_scale", 1), node.integer("sampling_ratio", 0)
    bins = node.integer("output_height", 1), node.integer("output_width", 1)
    offset, starts, steps, counts, most = 0.5 if transform == "half_pixel" else 0, [], [], [], []
    for axis, size in enumerate(bins):
        require_at_most(1, x.shape[2 + axis], "its input is empty")
        low, high = (multiply(layout.pick(regions, 1, n - axis), scale) for n in (1, 3))
        starts.append(apply(lambda a: a - offset, low))
        steps.append(
            multiply(
                apply(lambda a, b: b - a if offset else maximum(b - a, 1), low, high), 1 / size
            )
        )
        counts.append(
            apply(
                lambda a: constant(ratio, a.dtype) if ratio > 0 else clamp(maths.ceil(a), 0, 4096),
                steps[-1],
            )
        )
        most.append(
            ratio
            if ratio > 0
            else symbolic.clamp(
                tensors.integer(reduce(convert(counts[-1], INT32), [0], "max")), 1, 4096
            )
        )

    def sample(at: list[Element]) -> Element:
        taps = []
        for axis, extent in enumerate(x.shape[2:]):
            start, step, count = (read(each[axis], at[:1]) for each in (starts, steps, counts))
            inner = at[4 + axis].cast(x.dtype)
            place = start + at[2 + axis].cast(x.dtype) * step + (inner + 0.5) * step / count
            is_used = (inner < count) & (place >= -1) & (place <= extent)
            place = where(is_used, clamp(place, 0, extent - 1), 0)
            below, share = maths.floor(place), where(is_used, 1 / count, 0)
            index = below.cast(INT32).cast(INT64)
            taps.append(
                [
                    (index, (1 - (place - below)) * share),
                    (minimum(index + 1, extent - 1), (place - below) * share),
                ]
            )
        image, total = read(images, at[:1]), constant(0, x.dtype)
        for (row, a), (column, b) in itertools.product(*taps):
            total = total + read(x, [image, at[1], row, column]) * a * b
        return total

    samples = generate((images.count, x.shape[1], *bins, *most), sample, in_bounds=False)
    return convert(reduce(samples, [4, 5], "add", keep=False), node[0].dtype)
