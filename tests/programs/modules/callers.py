"""Writes a VM module with a function that passes its arguments on to each of some microkernels.

A tensor stands for each buffer, and the last of them is the result.
"""

import sys
from pathlib import Path

SIGNATURES = {
    **{f"copy.2d.x{bits}": "rIIIrIIIII" for bits in (8, 16, 32, 64)},
    "fill.2d.x32": "irIIII",
    "mmt4d": "rIIrIIrIIIIIiiii",
    "pack": "rIIIrIIIIIIIIIIi",
    "shru.2d.i32": "rIIIrIIIrIIIII",
    "unpack": "rIIIrIIIIIIIIIi",
}
VIEW = "!vm.ref<!hal.buffer_view>"
BUFFER = "!vm.ref<!hal.buffer>"


def caller(kernel, signature):
    def parameters(reference):
        types = [{"r": reference, "i": "i32", "I": "i64"}[letter] for letter in signature]
        return ", ".join(f"%a{i} : {each}" for i, each in enumerate(types)), ", ".join(types)

    name = kernel.replace(".", "_")
    declared, types = parameters("!vm.buffer")
    lines = [
        f"vm.import private @vmvx.{kernel}({declared})",
        f"vm.export @{name}",
        f"vm.func @{name}({parameters(VIEW)[0]}) -> {VIEW} {{",
    ]
    for i in (i for i, letter in enumerate(signature) if letter == "r"):
        lines += [
            f"%b{i} = vm.call @hal_inline.buffer_view.buffer(%a{i}) : ({VIEW}) -> {BUFFER}",
            f"%r{i} = vm.call @hal_inline.buffer.storage(%b{i}) : ({BUFFER}) -> !vm.buffer",
        ]
    passed = ", ".join(f"%{'r' if each == 'r' else 'a'}{i}" for i, each in enumerate(signature))
    return [
        *lines,
        f"vm.call @vmvx.{kernel}({passed}) : ({types}) -> ()",
        f"vm.return %a{signature.rindex('r')} : {VIEW}",
        "}",
    ]


if __name__ == "__main__":
    text = [
        "vm.module @callers {",
        f"vm.import private @hal_inline.buffer_view.buffer(%view : {VIEW}) -> {BUFFER}",
        f"vm.import private @hal_inline.buffer.storage(%buffer : {BUFFER}) -> !vm.buffer",
        *(line for each in SIGNATURES.items() for line in caller(*each)),
        "}\n",
    ]
    Path(sys.argv[1]).write_text("\n".join(text))
