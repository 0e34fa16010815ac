"""File modes, in octal or as chmod spells them."""

from __future__ import annotations

import os
import re
import stat

_CLASSES = {"u": 0o4700, "g": 0o2070, "o": 0o1007}
_RIGHTS = {"r": 0o444, "w": 0o222, "x": 0o111, "s": 0o6000, "t": 0o1000}


def current_umask() -> int:
    umask = os.umask(0)
    os.umask(umask)
    return umask


def resolve(mode: int | str, present: int) -> int:
    """The permissions that `mode` gives a file whose st_mode is `present`. Raises ValueError."""
    if isinstance(mode, int) or re.fullmatch(r"(0o)?[0-7]+", mode):
        number = mode if isinstance(mode, int) else int(mode, 8)
        if not 0 <= number <= 0o7777:
            raise ValueError("it has more than permissions")
        return number
    result = stat.S_IMODE(present)
    for clause in mode.split(","):
        parts = re.fullmatch(r"([ugoa]*)((?:[-+=][rwxXstugo]*)+)", clause)
        if not parts:
            raise ValueError(f"bad symbolic permission for mode: {clause}")
        affected = sum(bits for letter, bits in _CLASSES.items() if letter in parts[1]) if "a" not in parts[1] else 0
        affected = affected or 0o7777
        for operator, letters in re.findall(r"([-+=])(\w*)", parts[2]):
            bits = _bits(letters, result, stat.S_ISDIR(present)) & affected & ~(0 if parts[1] else current_umask())
            result = result & ~bits if operator == "-" else bits | (result & ~affected if operator == "=" else result)
    return result


def _bits(letters: str, permissions: int, is_folder: bool) -> int:
    bits = 0
    for letter in letters:
        if letter in _CLASSES:
            bits |= (permissions >> 3 * "ogu".index(letter) & 7) * 0o111
        elif letter != "X":
            bits |= _RIGHTS[letter]
        elif is_folder or permissions & 0o111:
            bits |= 0o111
    return bits
