"""The expression of each integer and each extent in a function, and the code that computes one."""

import math
from collections.abc import Sequence

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.guards import scalars
from halyard_compile.guards.expressions import TRUE, Atom, Facts, Size

LARGEST_EXTENT = 2**40
CASTS = ("arith.index_cast", "arith.extsi", "arith.trunci")
UNSIGNED_CASTS = ("arith.index_castui", "arith.extui")


def product(sizes: Sequence[Size]) -> Size:
    return math.prod(sizes, start=Size(1))


class Shapes:
    """Expressions are recorded in program order, and are always read in their simplest form."""

    def __init__(self) -> None:
        self.facts = Facts()
        self.names: dict[Atom, str] = {}  # for the extents of inputs, and for scalar inputs
        self._scalars: dict[ir.Value, Size] = {}
        self._shapes: dict[ir.Value, list[Size]] = {}
        self._origins: dict[Atom, tuple[ir.Value, int | None]] = {}  # with the axis of a tensor

    def _unknown(self, value: ir.Value, axis: int | None, name: str | None = None) -> Size:
        bounds = scalars.type_bounds(value.type) if axis is None else (0, LARGEST_EXTENT)
        atom = self.facts.unknown(bounds, is_early=name is not None, is_data=axis is None)
        self._origins[atom] = value, axis
        if name is not None:
            self.names[atom] = name if axis is None else f"axis {axis} of {name}"
        return Size({(atom,): 1})

    def _unknown_shape(self, tensor: ir.Value, name: str | None = None) -> list[Size]:
        return [
            self._unknown(tensor, axis, name) if extent is None else Size(extent)
            for axis, extent in enumerate(graph.shape(tensor))
        ]

    def add_input(self, value: ir.Value, name: str) -> None:
        if graph.is_tensor(value):
            self._shapes[value] = self._unknown_shape(value, name)
        elif scalars.width(value.type):
            self._scalars[value] = self._unknown(value, None, name)

    def set_shape(self, tensor: ir.Value, shape: Sequence[Size]) -> None:
        self._shapes[tensor] = list(shape)

    def shape(self, tensor: ir.Value) -> list[Size]:
        if tensor not in self._shapes:
            self._shapes[tensor] = self._unknown_shape(tensor)
        return [self.facts.simplify(each) for each in self._shapes[tensor]]

    def scalar(self, value: ir.Value) -> Size:
        if value not in self._scalars:
            operation = graph.producer(value)
            size = None if operation is None else self._compute(operation, value)
            if size is not None and (size.is_data or size.constant is not None):
                # Arithmetic on data may wrap around, which an expression would not.
                low, high = self.facts.bounds(size)
                least, greatest = scalars.type_bounds(value.type)
                size = size if least <= low and high <= greatest else None
            self._scalars[value] = self._unknown(value, None) if size is None else size
        return self.facts.simplify(self._scalars[value])

    def mixed(self, operation: ir.Operation, name: str, values: Sequence[ir.Value]) -> list[Size]:
        """A list whose constants are in an attribute, and whose other items are the values."""
        dynamic, rest = ir.ShapedType.get_dynamic_size(), iter(values)
        numbers = ir.DenseI64ArrayAttr(operation.attributes[name])
        return [self.scalar(next(rest)) if each == dynamic else Size(each) for each in numbers]

    def affine(self, expression: ir.AffineExpr, operands: Sequence[Size], dims: int) -> Size | None:
        """The operands are the dimensions, and then the symbols."""
        if isinstance(expression, ir.AffineConstantExpr):
            return Size(int(expression.value))
        if isinstance(expression, ir.AffineDimExpr):
            return operands[int(expression.position)]
        if isinstance(expression, ir.AffineSymbolExpr):
            return operands[dims + int(expression.position)]
        left = self.affine(expression.lhs, operands, dims)
        right = self.affine(expression.rhs, operands, dims)
        names = {
            ir.AffineAddExpr: "addi",
            ir.AffineMulExpr: "muli",
            ir.AffineFloorDivExpr: "floordivsi",
            ir.AffineCeilDivExpr: "ceildivsi",
            ir.AffineModExpr: "modulo",
        }
        if left is None or right is None:
            return None
        return self.arithmetic(names[type(expression)], left, right)

    def arithmetic(self, name: str, left: Size, right: Size) -> Size | None:
        facts = self.facts
        if name.endswith("ui"):
            if not (facts.is_natural(left) and facts.is_natural(right)):
                return None
            name = name[:-2] + "si"
        match name:
            case "addi":
                return left + right
            case "subi":
                return left - right
            case "muli":
                return left * right
            case "minsi":
                return facts.minimum(left, right)
            case "maxsi":
                return facts.maximum(left, right)
        if not facts.is_natural(right):
            return None
        match name:
            case "divsi" | "floordivsi":
                return facts.divide(left, right, floors=name != "divsi")
            case "ceildivsi":
                return facts.divide(left + right - 1, right)
            case "remsi" | "modulo":
                return left - facts.divide(left, right, floors=name != "remsi") * right
        return None

    def _comparison(self, predicate: str, left: Size, right: Size) -> Size | None:
        facts = self.facts
        if predicate in ("eq", "ne"):
            return (
                facts.equal(left, right)
                if predicate == "eq"
                else facts.negation(facts.equal(left, right))
            )
        if predicate[0] == "u" and not (facts.is_natural(left) and facts.is_natural(right)):
            return None
        less, more = (left, right) if predicate[1] == "l" else (right, left)
        return facts.at_most(less + int(predicate[2] == "t"), more)

    def _compute(self, operation: ir.Operation, value: ir.Value) -> Size | None:
        name, inputs, facts = operation.name, list(operation.operands), self.facts
        is_boolean = scalars.width(value.type) == 1
        if name == "arith.constant":
            number = int(graph.constant_of(value) or 0)
            return Size(abs(number) if is_boolean else number)
        if name == "tensor.dim" and graph.is_tensor(inputs[0]):
            axis, shape = self.scalar(inputs[1]).constant, self.shape(inputs[0])
            return shape[axis] if axis is not None and 0 <= axis < len(shape) else None
        if name == "util.assume.int":
            return self.scalar(inputs[value.result_number])
        if not name.startswith(("arith.", "affine.")):
            return None
        if not all(scalars.width(each.type) for each in inputs):
            return None
        operands = [self.scalar(each) for each in inputs]
        from_boolean = bool(inputs) and scalars.width(inputs[0].type) == 1
        if name == "affine.apply":
            mapping = ir.AffineMapAttr(operation.attributes["map"]).value
            return self.affine(mapping.results[0], operands, mapping.n_dims)
        if name in CASTS:
            return None if is_boolean or from_boolean else operands[0]
        if name in UNSIGNED_CASTS:
            return operands[0] if facts.is_natural(operands[0]) and not is_boolean else None
        if name == "arith.select":
            return facts.select(*operands)
        if name == "arith.cmpi":
            predicate = scalars.predicate_of(operation)
            is_signed_boolean = from_boolean and predicate[0] == "s"
            return None if is_signed_boolean else self._comparison(predicate, *operands)
        if len(operands) != 2 or not name.startswith("arith.") or len(operation.results) != 1:
            return None
        if not is_boolean:
            return self.arithmetic(name.removeprefix("arith."), *operands)
        if name == "arith.xori":
            return facts.negation(operands[0] if operands[1] == TRUE else facts.equal(*operands))
        combine = {"arith.andi": facts.minimum, "arith.ori": facts.either}.get(name)
        return combine(*operands) if combine else None

    def build(self, size: Size, built: dict[Size, ir.Value]) -> ir.Value:
        """Computes an expression as an index. `built` has values that are usable at this point."""
        if size not in built:
            if (atom := size.atom) is not None:
                built[size] = self._build_atom(atom, built)
            elif size.constant is not None:
                built[size] = graph.constant(max(min(size.constant, 2**63 - 1), -(2**63)))
            else:
                *earlier, (atoms, factor) = size.ordered_terms()
                if earlier:
                    name, parts = "addi", (Size(dict(earlier)), Size({atoms: factor}))
                elif factor != 1:
                    name, parts = "muli", (Size({atoms: 1}), Size(factor))
                else:
                    name, parts = "muli", (Size({atoms[:-1]: 1}), Size({atoms[-1:]: 1}))
                built[size] = scalars.binary(name, *(self.build(each, built) for each in parts))
        return built[size]

    def build_condition(self, condition: Size, built: dict[Size, ir.Value]) -> ir.Value:
        atom = condition.atom
        if atom is None or atom.kind not in ("natural", "zero"):
            return scalars.compare("ne", self.build(condition, built), 0)
        # With the negative terms on the other side, a comparison of data cannot overflow.
        tested = atom.arguments[0]
        data = Size({p: f for p, f in tested.terms.items() if any(a.is_data for a in p)})
        if not data.terms:
            data = Size({p: f for p, f in tested.terms.items() if f > 0})
        flips = all(factor < 0 for factor in data.terms.values())
        sign = -1 if flips else 1
        left, right = self.build(data * sign, built), self.build((data - tested) * sign, built)
        return scalars.compare(
            "eq" if atom.kind == "zero" else "sle" if flips else "sge", left, right
        )

    def _build_atom(self, atom: Atom, built: dict[Size, ir.Value]) -> ir.Value:
        index = ir.IndexType.get()
        if atom.kind == "unknown":
            value, axis = self._origins[atom]
            return scalars.convert(value, index) if axis is None else graph.extent(value, axis)
        if atom.kind in ("natural", "zero"):
            holds = self.build_condition(Size({(atom,): 1}), built)
            return scalars.select(holds, graph.constant(1), graph.constant(0))
        left, right = (self.build(each, built) for each in atom.arguments[-2:])
        if atom.kind == "select":
            return scalars.select(self.build_condition(atom.arguments[0], built), left, right)
        if atom.kind in ("min", "max"):
            return scalars.binary(f"{atom.kind}si", left, right)
        if not atom.arguments[1].constant:
            right = scalars.binary("maxsi", right, 1)
        if atom.kind == "floor" and not self.facts.is_natural(atom.arguments[0]):
            below = scalars.binary("subi", left, scalars.binary("subi", right, 1))
            left = scalars.select(scalars.compare("slt", left, 0), below, left)
        return scalars.binary("divsi", left, right)
