"""Writes the checks that a function makes on the host, and words their messages."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from iree.compiler import ir

from halyard_compile import diagnostics, graph
from halyard_compile.guards import scalars
from halyard_compile.guards.expressions import FALSE, TRUE, Atom, Size, unknowns_in
from halyard_compile.guards.shapes import Shapes

# Programs number their errors as IREE does.
INVALID_ARGUMENT, OUT_OF_RANGE = 3, 11
CHECK = "util.status.check_ok"


def emit(holds: ir.Value, code: int, message: str) -> None:
    """Unlike an assertion, this has a code of its own, and no flag of the compiler removes it."""
    word = scalars.integer(32)
    # The compiler fails on a check that it finds to hold only in its last phase.
    if graph.constant_of(holds) is None:
        holds = graph.create("util.optimization_barrier", [holds], holds.type)
    status = scalars.select(holds, graph.constant(0, word), graph.constant(code, word))
    ir.Operation.create(CHECK, [], [status], {"message": ir.StringAttr.get(message)})


def condition_of(check: ir.Operation) -> ir.Value | None:
    """What holds after a check that `emit` wrote."""
    choice = graph.producer(check.operands[0], "arith.select")
    if choice is None or graph.constant_of(choice.operands[1]) != 0:
        return None
    barrier = graph.producer(choice.operands[0], "util.optimization_barrier")
    return None if barrier is None else barrier.operands[0]


class Checks:
    """A check that needs only the inputs' sizes goes to the function's start, before any kernel.

    Any other goes just before the operation that needs it. So does each check in a branch or a
    loop, which may never run.
    """

    def __init__(self, function: ir.Operation, shapes: Shapes) -> None:
        self.shapes = shapes
        self.facts = shapes.facts
        self.count = 0
        self.impossible: list[str] = []  # the messages of checks that every call would fail
        self._entry = graph.body(function)
        self.operation = self.start = graph.children(self._entry)[0]
        self._built_at_start: dict[Size, ir.Value] = {}

    @contextmanager
    def before_operation(self) -> Iterator[None]:
        with ir.InsertionPoint(self.operation), self.operation.location:
            yield

    def value_of(self, size: Size) -> ir.Value:
        """An index that the current operation can use. Equal early sizes get the same value."""
        if size.is_early:
            with ir.InsertionPoint(self.start):
                return self.shapes.build(size, self._built_at_start)
        with self.before_operation():
            return self.shapes.build(size, {})

    def require(
        self,
        condition: Size,
        word: Callable[[str | None, str], str],
        unless: Size = FALSE,
        code: int = INVALID_ARGUMENT,
    ) -> None:
        """`word` makes the message from the rule, if that is simple, and the sizes in it."""
        needed = self.facts.simplify(self.facts.either(condition, unless))
        if needed == TRUE:
            return
        names = [self.shapes.names.get(atom) for atom in unknowns_in(condition)]
        message = word(self._rule(condition), " and ".join(filter(None, names[:4])))
        always_runs = self.operation.block == self._entry
        is_early = always_runs and needed.is_early
        with ir.InsertionPoint(self.start if is_early else self.operation), self.operation.location:
            built = self._built_at_start if is_early else {}
            emit(self.shapes.build_condition(needed, built), code, message)
        self.count += 1
        if always_runs and needed == FALSE:
            self.impossible.append(message)
        elif always_runs:
            self.facts.assume(needed)

    def need(
        self, condition: Size, part: str, unless: Size = FALSE, code: int = INVALID_ARGUMENT
    ) -> None:
        """Requires a condition for a part of the current operation, such as "the operands"."""

        def word(rule: str | None, sizes: str) -> str:
            subject = f"{part} of {diagnostics.describe(self.operation)}"
            if rule:
                return f"{rule}, for {subject}"
            return f"{subject} cannot fit " + (sizes or "the sizes that the inputs lead to")

        if condition != TRUE:
            self.require(condition, word, unless, code)

    def tie(self, left: Size, right: Size, part: str = "the operands") -> None:
        if left != right:
            self.need(self.facts.equal(self.facts.simplify(left), self.facts.simplify(right)), part)

    def any_is_zero(self, extents: list[Size]) -> Size:
        result = FALSE
        for extent in extents:
            result = self.facts.either(result, self.facts.at_most(extent, Size(0)))
        return result

    def _rule(self, condition: Size) -> str | None:
        """A comparison in words, if it is short and has only sizes of the inputs in it."""
        atom = condition.atom
        if atom is None or atom.kind not in ("natural", "zero"):
            return None
        tested, is_equality = atom.arguments[0], atom.kind == "zero"
        for inner, factor, rest in tested.linear_parts():
            # A slice that stops at the end of a table is too short only if the table is.
            if is_equality and inner.kind == "min" and rest * -factor in inner.arguments:
                wanted = rest * -factor
                (limit,) = (each for each in inner.arguments if each != wanted)
                return self._rule(self.facts.at_most(wanted, limit))
        sign = 1 if tested.terms.get((tested.atoms()[0],), 1) > 0 else -1
        terms = (tested * sign).terms.items()
        left = Size({product: factor for product, factor in terms if product and factor > 0})
        sides = [self._words(left), self._words(left - tested * sign)]
        if None in sides:
            return None
        verb = "equal" if is_equality else "be at least" if sign > 0 else "be at most"
        return f"{sides[0]} must {verb} {sides[1]}"

    def _words(self, size: Size) -> str | None:
        if size.constant is not None:
            return str(size.constant)
        if len(size.terms) > 4 or any(atom not in self.shapes.names for atom in size.atoms()):
            return None

        def term(atoms: tuple[Atom, ...], factor: int) -> str:
            number = [str(abs(factor))] if abs(factor) != 1 or not atoms else []
            names = (self.shapes.names[atom] for atom in atoms)
            return ("minus " if factor < 0 else "plus ") + " times ".join([*number, *names])

        return " ".join(term(*each) for each in size.ordered_terms()).removeprefix("plus ")
