"""Operators that work on each element alone."""

import functools
import math
from collections.abc import Callable, Mapping

from halyard_compile.errors import CompileError, UnsupportedError
from halyard_compile.importers.onnx import (
    elements,
    maths,
    tensors,
    types,
)
from halyard_compile.importers.onnx.elements import (
    Element,
    clamp,
    is_nan,
    maximum,
    minimum,
    where,
)
from halyard_compile.importers.onnx.layout import (
    add,
    apply,
    combine,
    convert,
)
from halyard_compile.importers.onnx.nodes import (
    MICROSOFT,
    Node,
    Results,
    lowers,
)
from halyard_compile.importers.onnx.tensors import reshape
from halyard_compile.importers.onnx.types import (
    BOOL,
    FLOAT32,
    FLOAT64,
    UINT8,
)


def _sign(x: Element) -> Element:
    return where(x > 0, 1, where(x < 0, -1, x))


_PLAIN: Mapping[str, Callable[..., Element]] = {
    "Abs": abs,
    "Acos": maths.acos,
    "Acosh": maths.acosh,
    "Add": lambda a, b: a + b,
    "And": lambda a, b: a & b,
    "Asin": maths.asin,
    "Asinh": maths.asinh,
    "Atan": maths.atan,
    "Atanh": maths.atanh,
    "BitwiseAnd": lambda a, b: a & b,
    "BitwiseNot": lambda x: ~x,
    "BitwiseOr": lambda a, b: a | b,
    "BitwiseXor": lambda a, b: a ^ b,
    "Ceil": maths.ceil,
    "Cos": maths.cos,
    "Cosh": maths.cosh,
    "Div": lambda a, b: a / b,
    "Equal": Element.equals,
    "Erf": maths.erf,
    "Exp": maths.exp,
    "Expm1": maths.expm1,
    "Floor": maths.floor,
    "Greater": lambda a, b: a > b,
    "GreaterOrEqual": lambda a, b: a >= b,
    "HardSwish": lambda x: x * clamp(x * (1 / 6) + 0.5, 0, 1),
    "Less": lambda a, b: a < b,
    "LessOrEqual": lambda a, b: a <= b,
    "Log": maths.log,
    "Log1p": maths.log1p,
    "Max": lambda *items: functools.reduce(maximum, items),
    "Mean": lambda *items: sum(items[1:], items[0]) / len(items),
    "Min": lambda *items: functools.reduce(minimum, items),
    "Mul": lambda a, b: a * b,
    "Neg": lambda x: -x,
    "Not": lambda x: ~x,
    "Or": lambda a, b: a | b,
    "PRelu": lambda x, slope: where(x < 0, x * slope, x),
    "Pow": maths.power,
    "Reciprocal": lambda x: 1 / x,
    "Relu": lambda x: maximum(x, 0),
    "Round": maths.round_even,
    "Sigmoid": maths.sigmoid,
    "Sign": _sign,
    "Sin": maths.sin,
    "Sinh": maths.sinh,
    "Softplus": maths.softplus,
    "Softsign": lambda x: x / (abs(x) + 1),
    "Sqrt": maths.sqrt,
    "Sub": lambda a, b: a - b,
    "Sum": lambda *items: sum(items[1:], items[0]),
    "Tan": maths.tan,
    "Tanh": maths.tanh,
    "Xor": lambda a, b: a ^ b,
}

# Each function of (x, alpha, beta), and the defaults of those two.
_PARAMETRIC: Mapping[str, tuple[Callable[[Element, float, float], Element], list[float]]] = {
    "Elu": (lambda x, alpha, _: where(x < 0, maths.expm1(x) * alpha, x), [1]),
    "HardSigmoid": (lambda x, alpha, beta: clamp(x * alpha + beta, 0, 1), [0.2, 0.5]),
    "LeakyRelu": (lambda x, alpha, _: where(x < 0, x * alpha, x), [0.01]),
    "ThresholdedRelu": (lambda x, alpha, _: where(x > alpha, x, 0), [1]),
}


def activation(name: str, take: Callable[[str, float], float]) -> maths.Unary:
    """The function of that name. `take` gives a parameter, from its name and its default."""
    if name in _PARAMETRIC:
        function, defaults = _PARAMETRIC[name]
        alpha, beta, *_ = *map(take, ("alpha", "beta"), defaults), 0
        return lambda x: function(x, alpha, beta)
    if name not in ("Relu", "Sigmoid", "Softplus", "Softsign", "Tanh"):
        raise UnsupportedError(f"the activation {name} is not supported")
    return _PLAIN[name]


@lowers(*_PLAIN)
def _plain(node: Node) -> Results:
    if "axis" not in node.attributes:
        node.ignore("broadcast")
    return apply(_PLAIN[node.operator], *node.tensors())


@lowers(*_PARAMETRIC)
def _parametric(node: Node) -> Results:
    return apply(activation(node.operator, node.real), node[0])


@lowers("Gelu")
def _gelu(node: Node) -> Results:
    is_exact = node.choice("approximate", "none", "tanh") == "none"
    return apply(maths.gelu if is_exact else maths.tanh_gelu, node[0])


@lowers("Gelu", "BiasGelu", "FastGelu", domain=MICROSOFT)
def _bias_gelu(node: Node) -> Results:
    function = maths.tanh_gelu if node.operator == "FastGelu" else maths.gelu
    return apply(function, add(node[0], node.optional(1)))


@lowers("QuickGelu", domain=MICROSOFT)
def _quick_gelu(node: Node) -> Results:
    alpha = node.real("alpha", 1.702)
    return apply(lambda x: x * maths.sigmoid(x if alpha == 1 else x * alpha), node[0])


@lowers("Clip")
def _clip(node: Node) -> Results:
    x = node[0]
    limits = []
    for position, name, function in ((1, "min", maximum), (2, "max", minimum)):
        is_attribute = name in node.attributes
        limit = (
            tensors.scalar(node.real(name), x.dtype) if is_attribute else node.optional(position)
        )
        if limit is not None:
            limits.append((function, reshape(limit, ())))

    def clip(item: Element, *ends: Element) -> Element:
        for (function, _), end in zip(limits, ends, strict=True):
            item = function(item, end)
        return item

    return apply(clip, x, *(limit for _, limit in limits)) if limits else x


@lowers("Where")
def _where(node: Node) -> Results:
    return combine(where, node[0], node[1], node[2])


@lowers("IsNaN", "IsInf")
def _classify(node: Node) -> Results:
    x = convert(node[0], FLOAT64 if node[0].dtype == FLOAT64 else FLOAT32)
    if node.operator == "IsNaN":
        return combine(is_nan, x)
    below, above = node.flag("detect_negative", True), node.flag("detect_positive", True)
    return combine(lambda a: (a.equals(-math.inf) & below) | (a.equals(math.inf) & above), x)


@lowers("Mod")
def _mod(node: Node) -> Results:
    truncates = node.flag("fmod")
    if node[0].dtype == FLOAT64:
        raise UnsupportedError("it does not support the type float64")

    def remainder(a: Element, b: Element) -> Element:
        if types.is_integer(a.dtype):
            return a % b if truncates else elements.modulo(a, b)
        rest = a % b
        if truncates:
            return rest
        crossed = where((rest < 0) ^ (b < 0), rest + b, rest)
        return where(rest.equals(0), maths.copy_sign(rest, b), crossed)

    return apply(remainder, node[0], node[1])


@lowers("BitShift")
def _shift(node: Node) -> Results:
    is_left = node.choice("direction", "", "LEFT", "RIGHT") == "LEFT"

    def shift(x: Element, count: Element) -> Element:
        last = x.dtype.itemsize * 8 - 1
        fits = (count >= 0) & (count <= last)
        count = where(fits, count, last)
        if is_left or x.dtype.kind == "u":
            return where(fits, x << count if is_left else x >> count, 0)
        return x >> count

    return combine(shift, node[0], node[1])


@lowers("Cast", "CastLike")
def _cast(node: Node) -> Results:
    node.ignore("round_mode")  # which is only for a type that is not supported
    dtype = node.dtype("to") if node.operator == "Cast" else node[1].dtype
    return convert(node[0], dtype, saturate=node.flag("saturate", True) or "float4" in dtype.name)


@lowers("BitCast")
def _bitcast(node: Node) -> Results:
    x, dtype = node[0], node.dtype("to")
    if x.dtype.itemsize != dtype.itemsize:
        raise CompileError(f"the types {x.dtype} and {dtype} differ in size")
    x = convert(x, UINT8) if x.dtype == BOOL else x
    return combine(lambda item: item.differs(0) if dtype == BOOL else item.bitcast(dtype), x)


@lowers("Identity")
def _identity(node: Node) -> Results:
    return [node.value(0)]


@lowers("Dropout")
def _dropout(node: Node) -> Results:
    node.ignore("ratio", "seed", "is_test")
    x, ratio, training = node[0], node.optional(1), node.optional(2)
    if (
        not any(
            each and each.numbers is not None and not each.numbers.any()
            for each in (ratio, training)
        )
        and training
    ):
        raise UnsupportedError(
            "training is not supported, so training_mode must be constant and false"
        )
    return [x, tensors.full(x.shape, 1, BOOL if node.opset >= 10 else x.dtype)]
