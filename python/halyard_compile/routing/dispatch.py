"""Builds the dispatch of an operation. Nothing else in routing knows how one reaches the device."""

from collections.abc import Mapping

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.errors import UnsupportedError
from halyard_compile.guards import checks, scalars
from halyard_compile.routing import encoding
from halyard_compile.routing.encoding import Operand
from halyard_compile.routing.nodes import Tensor
from halyard_compile.routing.offers import Choice
from halyard_compile.routing.polynomials import Size
from halyard_compile.routing.tensors import Builder, segments

# The compiler's linker crashes on an executable that has no code.
FLAGS = ("--iree-hal-link-executables=false",)

# Only the SPIR-V back end passes an object on without reading it, so it serves for every target.
# The compiler drops and renumbers entries, which is harmless if each executable has just one.
_EXECUTABLE = """
hal.executable private @{name} {{
  hal.executable.variant public @operations target(<"vulkan-spirv", "{format}">)
      objects([#hal.executable.object<{{
        path = "{name}", data = dense<"0x{data}"> : vector<{size}xi8>}}>]) {{
    hal.executable.export public @{name} ordinal(0)
        layout(#hal.pipeline.layout<
          constants = {constants}, bindings = [{bindings}], flags = Indirect>)
        count(%device: !hal.device) -> (index, index, index) {{
      %one = arith.constant 1 : index
      hal.return %one, %one, %one : index, index, index
    }}
  }}
}}
"""
_WRITTEN = "#hal.pipeline.binding<storage_buffer, Indirect>"
_READ = '#hal.pipeline.binding<storage_buffer, "ReadOnly|Indirect">'
_TOO_LARGE = "a tensor is too large for the 32-bit offsets of the device's operations"


class Executables:
    """A module's executables: one for each distinct operation."""

    def __init__(self, module: ir.Module) -> None:
        self._module = module
        self._names: dict[bytes, str] = {}

    def entry(
        self, choice: Choice, operands: Mapping[str, Operand], constants: int
    ) -> ir.Attribute:
        if (key := encoding.executable("", choice, operands)) not in self._names:
            name = self._names[key] = f"halyard_{choice.operation.kind}_{len(self._names)}"
            data = encoding.executable(name, choice, operands)
            text = _EXECUTABLE.format(
                name=name,
                format=encoding.FORMAT,
                data=data.hex(),
                size=len(data),
                constants=constants,
                bindings=", ".join([_WRITTEN] + [_READ] * (len(operands) - 1)),
            )
            parsed = ir.Module.parse(text)
            parsed.body.operations[0].operation.clone(
                ip=ir.InsertionPoint.at_block_begin(self._module.body)
            )
        return ir.SymbolRefAttr.get([self._names[key], "operations", self._names[key]])


class Dispatcher:
    """Builds the dispatches of one block."""

    def __init__(self, executables: Executables, builder: Builder) -> None:
        self._executables, self._builder = executables, builder
        self._words: dict[tuple[Size, bool], ir.Value] = {}

    def dispatch(self, choice: Choice, operands: Mapping[str, Operand]) -> Tensor:
        """Returns the result, which takes the place of the tensor that the result's view is of."""
        words = enumerate(encoding.call(choice, operands))
        constants = [self._word(size, index == encoding.CAUSAL_OFFSET) for index, size in words]
        tensors = [operands[role].view.root for role in encoding.ROLES if role in operands]
        arguments = constants + [tensor.value for tensor in tensors]
        extents = [self._builder.dynamic_extents(tensor) for tensor in tensors]
        lists = [[], arguments, [value for each in extents for value in each], extents[0]]
        entry = self._executables.entry(choice, operands, len(constants))
        attributes = {
            "entry_points": ir.ArrayAttr.get([entry]),
            # The result has to be the first binding, so it is written into an operand.
            "tied_operands": ir.ArrayAttr.get(
                [ir.IntegerAttr.get(ir.IndexType.get(), len(constants))]
            ),
        }
        values = [value for each in lists for value in each]
        kind = tensors[0].value.type
        result = graph.create("flow.dispatch", values, kind, attributes | segments(*lists))
        return Tensor(result, tensors[0].shape)

    def _word(self, size: Size, is_signed: bool) -> ir.Value:
        """The size in 32 bits. The call fails if it needs more."""
        if (size, is_signed) not in self._words:
            shapes, kind = self._builder.shapes, ir.IntegerType.get_signless(32)
            start = -(1 << 31) if is_signed else 0
            lowest, highest = shapes.bounds(size - start)
            if isinstance(size, int):
                if not 0 <= lowest < 1 << 32:
                    raise UnsupportedError(_TOO_LARGE)
                with shapes.earliest(size):
                    word = graph.constant((size + (1 << 31)) % (1 << 32) - (1 << 31), kind)
            else:
                if lowest < 0 or highest >= 1 << 32:
                    self._require_32_bits(shapes.value(size - start))
                value = shapes.value(size)
                with ir.InsertionPoint.after(value.owner):
                    word = graph.create("arith.index_cast", [value], kind)
            self._words[size, is_signed] = word
        return self._words[size, is_signed]

    @staticmethod
    def _require_32_bits(value: ir.Value) -> None:
        with ir.InsertionPoint.after(value.owner):
            fits = scalars.compare("ult", scalars.convert(value, scalars.integer(64)), 1 << 32)
            checks.emit(fits, checks.OUT_OF_RANGE, f"{_TOO_LARGE}; compile with --portable")
