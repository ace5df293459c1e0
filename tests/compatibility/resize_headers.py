"""resize_headers.py shorter|longer SOURCE OUTPUT: the C headers as another release might have them.

A driver that is compiled with them has every `size`, and the stride of every array, to match.
"""

import re
import sys
from pathlib import Path

SIZED_STRUCT = re.compile(r"^(typedef struct (\w+) \{\n  uint32_t size;\n.*?)^\}", re.M | re.S)

# The last field that stays. The template uses nothing after it.
SHORTER_ENDS = {
    "hy_heap_info": "max_allocation",
    "hy_device_info": "max_update_length",
    "hy_device_vtable": "find_extension",
    "hy_driver": "device",
}


def shorter(match):
    if match[2] not in SHORTER_ENDS:
        return match[0]
    kept = re.match(rf".*?^  [^/\n]*\b{SHORTER_ENDS[match[2]]}[;)].*?\n", match[1], re.M | re.S)
    assert kept[0] != match[1], f"{match[2]} did not get shorter"
    return kept[0] + "}"


def longer(match):
    # So long that a core which copied all of it would not survive.
    return match[1] + "  uint64_t later_fields[512];\n}"


def main(way, source, output):
    Path(output, "halyard").mkdir(parents=True, exist_ok=True)
    for name in ("driver.h", "kernel.h"):
        text = Path(source, "halyard", name).read_text()
        text, count = SIZED_STRUCT.subn({"shorter": shorter, "longer": longer}[way], text)
        assert count > 0
        Path(output, "halyard", name).write_text(text)


if __name__ == "__main__":
    main(*sys.argv[1:])
