"""Turns the compiler's log into a few lines that name the operator and its node."""

import re
import textwrap
import time
from collections.abc import Callable

from iree.compiler import ir

from halyard_compile import graph
from halyard_compile.compiler import CompilerFailedError
from halyard_compile.errors import UnsupportedError

# How long to spend on finding the node that a log does not name.
_SEARCH_SECONDS = 60.0

_QUOTED = r'"((?:[^"\\]|\\.)*)"'
_ERROR = re.compile(r"^(?:(.*):(\d+):(\d+)|<unknown>:0): error: (.*)$", re.MULTILINE)
_CRASH = re.compile(r"^(?:LLVM ERROR|iree-lld: error): (.*)|Assertion `(.*)' failed", re.MULTILINE)
_OPERATOR = re.compile(r"""name = "(onnx\.\w+)"|operation '([\w.]+)'|'([\w.]+)' op\b""")


def shorten(message: str) -> str:
    """A message's first line, without the IR that the compiler appends to it."""
    line = re.split(r'\n|: (?:%[\w:#]+ = |"\w+\.[\w.]+"\()', message, maxsplit=1)[0]
    return textwrap.shorten(line[:2000], 240, placeholder=" ...")


def _unescape(text: str) -> str:
    """MLIR writes each unusual byte as a backslash and two hexadecimal digits."""
    data = re.sub(
        rb"\\([0-9A-F]{2}|.)",
        lambda match: bytes.fromhex(match[1].decode()) if len(match[1]) == 2 else match[1],
        text.encode(),
    )
    return "".join(c if c.isprintable() else " " for c in data.decode(errors="replace"))[:500]


def _name_in(location: str) -> str | None:
    names = (name for name, colon in re.findall(f"{_QUOTED}(:?)", location) if name and not colon)
    return next(map(_unescape, names), None)


def node_of(location: ir.Location) -> str | None:
    """The name of the source's node, or else its position in the source."""
    text = str(location)
    if (name := _name_in(text)) or not (position := re.search(rf"{_QUOTED}:(\d+)", text)):
        return name
    file = _unescape(position[1])
    return f"line {position[2]}" + ("" if file == "-" else f" of {file}")


def _phrase(node: str) -> str:
    if re.match(r"line \d", node):
        return f"the operation at {node}"
    return f"the {node}" if re.match(r"[\w.]+ node\b", node) else f'node "{node}"'


def describe(operation: ir.Operation) -> str:
    """Words for an operation in a message, such as `node "/embed/Gather"`."""
    for each in (operation, *graph.ancestors(operation)):
        if each.name in graph.FUNCTIONS:
            break
        if node := node_of(each.location):
            # These words are stored in programs, which should not carry their author's folders.
            return _phrase(re.sub(r"( at | of )/.*/", r"\1", node))
    return f"a {operation.name} operation"


def _operator_of(operation: ir.Operation) -> str:
    is_named = operation.name == "torch.operator"
    return (is_named and graph.text_attribute(operation, "name")) or str(operation.name)


def _cut_after(module: ir.Module, count: int) -> ir.Module:
    """A copy of a module whose function ends after so many operations, and gives what is live."""
    part = ir.Module.create()
    for each in graph.children(module.body):
        each.clone(ip=ir.InsertionPoint(part.body))
    (function,) = graph.functions(part, public=True)
    operations = graph.children(graph.body(function))
    ending = operations[-1].name
    used_before = {
        value for each in operations[:count] for value in each.results if any(value.uses)
    }
    for each in reversed(operations[count:]):
        each.erase()
    live = [
        value
        for each in operations[:count]
        for value in each.results
        if value in used_before and not any(value.uses)
        if str(value.type).startswith(("tensor<", "!torch.vtensor"))
    ]
    ir.Operation.create(ending, operands=live, ip=ir.InsertionPoint(graph.body(function)))
    inputs = [each.type for each in graph.body(function).arguments]
    kind = ir.FunctionType.get(inputs, [value.type for value in live])
    function.attributes["function_type"] = ir.TypeAttr.get(kind)
    for name in ("res_attrs", "tied_operands"):
        if name in function.attributes:
            del function.attributes[name]
    return part


def _search(
    module: ir.Module, status: int, attempt: Callable[[ir.Module], object]
) -> ir.Operation | None:
    """Bisects for the first operation with which the compiler fails in the same way."""
    functions = graph.functions(module, public=True)
    if len(functions) != 1 or len(functions[0].regions[0].blocks) != 1:
        return None
    operations = graph.children(graph.body(functions[0]))
    deadline = time.monotonic() + _SEARCH_SECONDS
    passing, failing = -1, len(operations)
    while failing - passing > 1:
        if time.monotonic() > deadline:
            return None
        middle = (passing + failing) // 2
        try:
            attempt(_cut_after(module, middle))
            passing = middle
        except CompilerFailedError as error:
            passing, failing = (passing, middle) if error.status == status else (middle, failing)
    return operations[failing - 1] if 0 < failing < len(operations) else None


def _operation_at(module: ir.Module, line: str, column: str) -> ir.Operation | None:
    position = re.compile(rf'":{line}:{column}\b')
    found = (each for each in graph.walk(module) if position.search(str(each.location)))
    return next((each for each in found if each.name not in graph.FUNCTIONS), None)


def explain(
    error: CompilerFailedError,
    module: ir.Module | None = None,
    attempt: Callable[[ir.Module], object] | None = None,
) -> UnsupportedError:
    """Says what the compiler could not compile in the module that it was given.

    A crash leaves no location. Given `attempt`, which compiles a module in the same way, this
    then finds the node by compiling parts of the module.
    """
    reason, node, operator = "", None, None
    if crash := _CRASH.search(error.log):
        reason = shorten(crash[1] or f"its assertion {crash[2]} failed")
    # A message about the whole module may leave the operation to the note after it.
    log = re.sub(
        r"^.*error: one or more illegal.*\n(.*): note:", r"\1: error:", error.log, flags=re.M
    )
    for _file, line, column, message in _ERROR.findall(log):
        location, message = re.findall(r'^(?:(loc\(.*?["\])]\)): )?(.*)', message)[0]
        reason = reason or shorten(message)
        named = [name for groups in _OPERATOR.findall(message[:2000]) for name in groups if name]
        operator = operator or next((name for name in named if name != "torch.operator"), None)
        if name := _name_in(location):
            node = _phrase(name)
        elif line and module is not None and (found := _operation_at(module, line, column)):
            node, operator = describe(found), _operator_of(found)
        if node:
            break
    if not node and module is not None and attempt is not None and not error.hung:
        found = _search(module, error.status, attempt)
        if found is not None:
            node, operator = describe(found), _operator_of(found)

    if operator in (*graph.FUNCTIONS, "builtin.module", "linalg.generic", "hal.executable"):
        operator = None
    what = " in ".join(filter(None, (operator, node))).replace(" in the operation at", " at")
    reason = reason or (shorten(error.log) if error.status > 0 else "")
    first = f"cannot compile {what or 'the model'}: {error.summary}"
    return UnsupportedError(f"{first}:\n{reason}" if reason else first)
