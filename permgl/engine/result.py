"""Where pickles of earlier releases look for `Result`, which is defined in `permgl.result`."""

from permgl.result import Result

__all__ = ["Result"]
