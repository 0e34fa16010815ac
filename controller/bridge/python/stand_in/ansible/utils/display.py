"""Messages from plugins. The process that runs them adds `warning` and `deprecated`."""

from __future__ import annotations

import sys
from functools import partialmethod
from typing import ClassVar


class Display:
    _shared: ClassVar[dict[str, int]] = {"verbosity": 0}
    verbosity: int

    def __init__(self) -> None:
        self.__dict__ = self._shared

    def display(self, msg: str, *_: object, **__: object) -> None:
        print(msg, file=sys.stderr)

    def verbose(self, msg: str, host: str | None = None, caplevel: int = 2) -> None:
        if self.verbosity > caplevel:
            self.display(f"<{host}> {msg}" if host else msg)

    error = display
    v = partialmethod(verbose, caplevel=0)
    vv = partialmethod(verbose, caplevel=1)
    vvv = partialmethod(verbose, caplevel=2)
    vvvv = partialmethod(verbose, caplevel=3)
    vvvvv = partialmethod(verbose, caplevel=4)
    vvvvvv = debug = partialmethod(verbose, caplevel=5)
