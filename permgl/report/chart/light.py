"""Any finished chart in colours for paper."""

import re

from permgl.support import theme

# Users' text has its angle brackets escaped, so it is never inside a tag.
_TAG, _COLOUR = re.compile(r"<[^>]*>"), re.compile(r"#[0-9a-f]{6}")


def in_light_colours(svg: str) -> str:
    """The SVG with each of the theme's colours replaced by its entry in `theme.LIGHT`."""

    def recoloured(tag: re.Match[str]) -> str:
        return _COLOUR.sub(lambda colour: theme.LIGHT.get(colour[0], colour[0]), tag[0])

    return _TAG.sub(recoloured, svg)
