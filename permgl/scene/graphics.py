"""Which way of counting rows suits a GL driver. Importing this loads no GL library."""

import os
import re

from permgl.support.errors import PermglError

SETTING = "PERMGL_COUNTING"
SOFTWARE = re.compile("llvmpipe|softpipe|swiftshader|software|basic render", re.IGNORECASE)


def wanted_counting() -> str:
    """The user's choice: "shader", "kernel", or "" to leave it to `counts_by_shader`."""
    wanted = os.environ.get(SETTING, "")
    if wanted not in ("", "shader", "kernel"):
        raise PermglError(f"Set {SETTING} to 'shader' or 'kernel', not {wanted!r}, or unset it.")
    return wanted


def counts_by_shader(driver: str, wanted: str) -> bool:
    """Whether to use the compute shader, given a driver's version followed by its renderer.

    Software renderers can run it too, but the kernel is many times quicker there.
    """
    if tuple(map(int, re.findall(r"\d+", driver)[:2])) < (4, 3):
        return False
    return wanted == "shader" if wanted else not SOFTWARE.search(driver)
