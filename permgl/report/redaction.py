"""Notes and warnings without the cells that they quote."""

import re
from collections.abc import Iterable

from permgl.support.text.phrases import quoted

# From the first opening quote to the last closing one, since a cell may hold quotes itself.
_QUOTED = re.compile(r"(?<!\w)'.*'(?!\w)")
_LISTED_NUMBERS = re.compile(r"(?<=: )-?\d[\d.e+\-]*(, -?\d[\d.e+\-]*)*(?=( and \S+ more)?\.( |$))")
_ASIDE = "\0"  # stands for the quotes around a name; remarks hold no control characters


def without_values(remark: str, names: Iterable[object]) -> str:
    """Whatever a remark quotes or lists becomes "…", unless it is one of `names`."""
    if "'" in remark:
        for name in map(quoted, map(str, names)):
            remark = remark.replace(name, name.replace("'", _ASIDE))
    return _LISTED_NUMBERS.sub("…", _QUOTED.sub("'…'", remark)).replace(_ASIDE, "'")
