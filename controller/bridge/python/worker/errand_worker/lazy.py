"""Lists and mappings whose parts errand renders when they are first read.

They are real lists and dicts, since plugins test for those. A part that has not been read is held as a `Pending`, and
every method that would hand one out fetches it first.
"""

from __future__ import annotations

import copy
from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from errand_worker import channel


class Pending(NamedTuple):
    container: int
    key: Any

    def fetch(self) -> Any:
        return channel.ask("part", container=self.container, key=self.key)[0]


def _on_whole(base: type, name: str) -> Callable[..., Any]:
    """A method that reads every part, of its own container and of any other that it is given."""

    def method(self: Any, *arguments: Any, **named: Any) -> Any:
        for container in (self, *arguments):
            if isinstance(container, (LazyDict, LazyList)):
                container.fetch_all()
        return getattr(base, name)(self, *arguments, **named)

    return method


class LazyDict(dict):  # type: ignore[type-arg]
    container: int

    def __getitem__(self, key: Any) -> Any:
        value = super().__getitem__(key)
        if type(value) is Pending:
            value = self[key] = value.fetch()
        return value

    def __iter__(self) -> Iterator[Any]:
        # With this overridden, dict(), update() and ** read through __getitem__.
        return super().__iter__()

    def fetch_all(self) -> None:
        for key in list(self):
            self[key]

    def unfetched(self) -> dict[Any, Any]:
        return dict(dict.items(self))

    def get(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else default

    def setdefault(self, key: Any, default: Any = None) -> Any:
        return self[key] if key in self else super().setdefault(key, default)

    def pop(self, key: Any, *default: Any) -> Any:
        self.get(key)
        return super().pop(key, *default)

    def copy(self) -> LazyDict:
        twin = type(self)(self.unfetched())
        vars(twin).update(vars(self))
        return twin

    __copy__ = copy

    def __deepcopy__(self, memo: dict[int, Any]) -> LazyDict:
        twin = self.copy()
        twin.update({key: copy.deepcopy(item, memo) for key, item in dict.items(self) if type(item) is not Pending})
        return twin

    def __or__(self, other: Any) -> Any:
        merged = self.copy()
        merged.update(other.unfetched() if isinstance(other, LazyDict) else other)
        return merged

    def __ror__(self, other: Any) -> Any:
        return LazyDict(other) | self

    def __reduce_ex__(self, protocol: Any) -> Any:
        return dict, (dict(self),)


class HostVars(LazyDict):
    """`hostvars`, which also answers for the implicit localhost without listing it."""

    def __contains__(self, host: object) -> bool:
        return super().__contains__(host) or bool(channel.ask("part", container=self.container, key=host))

    def __missing__(self, host: str) -> Any:
        for variables in channel.ask("part", container=self.container, key=host):
            return variables
        raise KeyError(host)

    def raw_get(self, host: str) -> Any:
        return self[host]._vars


class HostVarsVars(LazyDict):
    """One host's part of `hostvars`."""

    @property
    def _vars(self) -> Any:
        """As they are written."""
        return channel.ask("stored", container=self.container)


class LazyList(list):  # type: ignore[type-arg]
    def __getitem__(self, index: Any) -> Any:
        value = super().__getitem__(index)
        if isinstance(index, slice):
            return LazyList(value)
        if type(value) is Pending:
            value = self[index] = value.fetch()
        return value

    def __iter__(self) -> Iterator[Any]:
        index = 0
        while index < len(self):
            yield self[index]
            index += 1

    def fetch_all(self) -> None:
        for _ in self:
            pass

    def unfetched(self) -> list[Any]:
        return list(list.__iter__(self))

    def __radd__(self, other: Any) -> Any:
        return other + list(self)

    def __reduce_ex__(self, protocol: Any) -> Any:
        return list, (list(self),)


# Plugins tell a value's type by its name, and put that into their messages.
LazyDict.__name__, LazyList.__name__ = "dict", "list"
for _name in "items values popitem __eq__ __ne__ __repr__".split():
    setattr(LazyDict, _name, _on_whole(dict, _name))
for _name in """copy count index pop remove sort __add__ __mul__ __rmul__ __contains__ __reversed__ __repr__
        __eq__ __ne__ __lt__ __le__ __gt__ __ge__""".split():
    setattr(LazyList, _name, _on_whole(list, _name))
