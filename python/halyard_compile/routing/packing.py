"""Stores constant operands in the layout that an offer asks for."""

from collections.abc import Callable, Hashable, Sequence
from typing import NamedTuple

import numpy as np
from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.request import Array
from halyard_compile.routing import constants
from halyard_compile.routing.nodes import Tensor, Term
from halyard_compile.routing.offers import Choice
from halyard_compile.routing.tensors import scalar
from halyard_compile.routing.views import dense
from halyard_compile.weights import Weights


class _Table(NamedTuple):
    """A matrix of the model's that is now stored as panels."""

    symbol: str
    is_transposed: bool  # whether the model's rows are the panels' columns


def as_panels(matrix: Array, groups: int, width: int, depth: int) -> Array:
    """Gives [groups * panels, rows / depth, width, depth], as HY_LAYOUT_PANELS describes."""
    rows, columns = matrix.shape[0], matrix.shape[1] // groups
    grouped = matrix.reshape(rows, groups, columns)
    if rows % depth or columns % width:
        grouped = np.pad(grouped, [(0, -rows % depth), (0, 0), (0, -columns % width)])
    tiles = grouped.reshape(grouped.shape[0] // depth, depth, -1, width)
    return np.ascontiguousarray(tiles.transpose(2, 0, 3, 1))


def is_lookup(user: ir.Operation) -> bool:
    """Whether a weight's reader can read it from panels instead, as an embedding can."""
    return user.name == "tensor.extract" and len(user.operands) == 3


class Packer:
    """Serves a whole module, so that functions that share a weight share its panels too."""

    def __init__(self, weights: Weights) -> None:
        self._weights = weights
        self._symbols: dict[Hashable, str] = {}
        self._tables: dict[str, _Table] = {}

    def plain(self, term: Term, element: str, scales: Array | None = None) -> Tensor:
        """Loads a new weight with the term's shape."""
        shape = [constants.fixed(extent) for extent in term.shape]
        return self._load(self._define(term, element, scales, shape, lambda array: array))

    def panels(self, term: Term, choice: Choice) -> Tensor:
        operation, width, depth = choice.operation, choice.panel_width, choice.panel_depth
        groups = operation.groups if "grouped" in operation.variants else 1
        matrix = term.group([2] if operation.kind == "matmul" else [0, 1, 2], [3])
        rows, columns = map(constants.fixed, matrix.shape)
        shape = [groups * -(-columns // groups // width), -(-rows // depth), width, depth]
        element, scales = choice.types["weight"], operation.column_scales
        symbol = self._define(
            matrix, element, scales, shape, lambda array: as_panels(array, groups, width, depth)
        )
        root = term.root
        if root.symbol and len(root.shape) == 2 and groups == 1:
            whole = dense(root, root.shape)
            if (
                scales is None
                and element == root.element
                and matrix in (whole, whole.permute([1, 0]))
            ):
                self._tables[root.symbol] = _Table(symbol, matrix != whole)
        return self._load(symbol)

    def redirect_lookups(self, module: ir.Module) -> None:
        """Makes an embedding that shares its weight with a product read the product's panels."""
        loads: dict[str, list[ir.Operation]] = {}
        for load in graph.walk(module, "util.global.load"):
            if (symbol := self._weights.symbol_loaded(load.result)) in self._tables:
                loads.setdefault(str(symbol), []).append(load)
        for symbol, each in loads.items():
            if all(is_lookup(user) for load in each for user in graph.users(load.result)):
                for load in each:
                    self._redirect(load, self._tables[symbol])

    def _redirect(self, load: ir.Operation, table: _Table) -> None:
        with ir.InsertionPoint(load):
            panels = self._load(table.symbol)
        for user in graph.users(load.result):
            with ir.InsertionPoint(user), user.location:
                _, *indices = user.operands
                row, column = reversed(indices) if table.is_transposed else indices
                width, depth = (graph.constant(constants.fixed(n)) for n in panels.shape[2:])
                parts = [
                    scalar(name, index, size)
                    for name in ("arith.divui", "arith.remui")
                    for index, size in ((column, width), (row, depth))
                ]
                element = graph.create("tensor.extract", [panels.value, *parts], user.result.type)
            user.result.replace_all_uses_with(element)
            user.erase()

    def _define(
        self,
        term: Term,
        element: str,
        scales: Array | None,
        shape: Sequence[int],
        arrange: Callable[[Array], Array],
    ) -> str:
        def make() -> Array:
            array = constants.array_of(term)
            array = array if scales is None else array * scales
            return arrange(array.astype(constants.DTYPES[element], copy=False))

        root = term.root
        key = (term.on(root.symbol or root), element, scales is None or scales.tobytes(), *shape)
        if key not in self._symbols:
            name = f"{root.symbol or 'constant'}.repacked".removeprefix("weight.")
            self._symbols[key] = self._weights.add_lazy(
                name, shape, constants.DTYPES[element], make
            )
        return self._symbols[key]

    def _load(self, symbol: str) -> Tensor:
        return Tensor(self._weights.load(symbol), self._weights.arrays[symbol].shape)
