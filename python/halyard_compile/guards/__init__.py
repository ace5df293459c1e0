"""Makes a model refuse sizes that do not fit together, and indices that are out of range.

The guards are ordinary code in the program, so they hold on every device and in every runtime.
"""

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.errors import CompileError
from halyard_compile.guards import inputs, ordering, scalars
from halyard_compile.guards.checks import Checks
from halyard_compile.guards.expressions import Size
from halyard_compile.guards.faults import Faults
from halyard_compile.guards.indices import DIVISIONS, Indices
from halyard_compile.guards.intervals import Intervals, is_control_flow
from halyard_compile.guards.shapes import Shapes
from halyard_compile.guards.ties import Ties
from halyard_compile.model import Model
from halyard_compile.request import Request


class _Function:
    """Guards one function, in one pass over its operations."""

    def __init__(self, model: Model, function: ir.Operation) -> None:
        self.shapes = Shapes()
        declared = inputs.declared_inputs(model, function)
        names = {x: y.name for x, y in zip(graph.body(function).arguments, declared, strict=True)}
        for argument, name in names.items():
            self.shapes.add_input(argument, name)
        self.host = Checks(function, self.shapes)
        self.searches = 0
        self._ties = Ties(self.host)
        intervals = Intervals(self.shapes, model.weights)
        self._indices = Indices(self.host, intervals, names, model.clamps_indices)
        self._early_sizes: dict[ir.Value, Size] = {}
        self._assertions: list[ir.Operation] = []
        # The source may promise that a size is a multiple, which only its own value keeps.
        assumptions = graph.walk(function, "util.assume.int")
        self._unifies = not any("udiv" in str(x.attributes["assumptions"]) for x in assumptions)

        blocks = [graph.children(block) for block in function.regions[0].blocks]
        inputs.tie_names(self.host, function, declared, model.size_ranges)
        for operations in blocks:
            self._visit(operations)

    def _visit(self, operations: list[ir.Operation]) -> None:
        faults = Faults(self.host)
        for operation in operations:
            self.host.operation = operation
            if is_control_flow(operation):
                for block in [block for region in operation.regions for block in region.blocks]:
                    self._visit(graph.children(block))
                continue
            self._ties.visit(operation)
            self._indices.visit(operation, faults)
            if operation.name == "cf.assert":
                self._assertions.append(operation)
            for result in operation.results:
                if scalars.width(result.type) and (size := self.shapes.scalar(result)).is_early:
                    self._early_sizes[result] = size
        self.searches += faults.report(operations[-1])

    def unify_sizes(self) -> None:
        """Computes each size once, from the first input that has it."""
        for value, size in self._early_sizes.items() if self._unifies else ():
            if not graph.producer(value, "arith.constant"):
                index = self.host.value_of(self.shapes.facts.simplify(size))
                with ir.InsertionPoint(self.host.start):
                    value.replace_all_uses_with(scalars.convert(index, value.type))

    def erase_replaced(self) -> None:
        for operation in (*self._assertions, *self._indices.replaced):
            operation.erase()


def _prepare(module: ir.Module) -> None:
    """Leaves only functions, loops and divisions of the forms that the guards follow."""
    found = graph.walk(module, "util.call", "func.call", *DIVISIONS)
    passes = ["inline", "symbol-dce"] if any(each.name.endswith(".call") for each in found) else []
    divisions = [each for each in found if each.name in DIVISIONS]
    if any(graph.is_tensor(each.result) for each in divisions):
        passes.append("convert-elementwise-to-linalg")
    # The compiler may rebuild the body of a named operation, and so drop a guard.
    if any(
        each.parent.name in ("linalg.div", "linalg.div_unsigned", "linalg.elementwise")
        for each in divisions
    ):
        passes.append("linalg-generalize-named-ops")
    graph.run_passes(module, ",".join([*passes, "cse"]))


def apply(model: Model, request: Request) -> None:
    is_fixed = bool(request.sizes or request.shapes)
    _prepare(model.module)
    if is_fixed:
        inputs.fix(model, request)
    checks = searches = 0
    can_run = True
    for function in graph.functions(model.module):
        guarded = _Function(model, function)
        if guarded.host.impossible and is_fixed:
            raise CompileError(
                f"the fixed sizes do not suit the model: {guarded.host.impossible[0]}"
            )
        if guarded.host.impossible:
            can_run = False
        else:
            if is_fixed and function in graph.functions(model.module, public=True):
                inputs.fix_results(function, guarded.shapes)
            guarded.unify_sizes()
        guarded.erase_replaced()
        if ordering.changes_state(function):
            ordering.check_first(function)
        checks, searches = checks + guarded.host.count, searches + guarded.searches
    if can_run:
        graph.run_passes(model.module, "canonicalize,cse")
    if checks or searches:
        model.explanation.append(
            f"guards: checks of sizes on the host: {checks}; of values on the device: {searches}"
        )
