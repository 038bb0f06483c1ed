"""Reading what a command prints, in bounded memory."""

import os
from typing import IO

KEPT_BYTES = 24_000


class Printed:
    """The start and the end of what a command writes."""

    def __init__(self, most_bytes: int) -> None:
        self._most, self._size = most_bytes, 0
        self._kept = bytearray()

    @property
    def is_too_long(self) -> bool:
        return self._size > self._most

    def read(self, stream: IO[bytes]) -> None:
        with stream:
            while not self.is_too_long and (chunk := os.read(stream.fileno(), 2**16)):
                self._size += len(chunk)
                self._kept += chunk
                del self._kept[KEPT_BYTES // 2 : -KEPT_BYTES // 2]

    def text(self) -> str:
        kept = self._kept.copy()
        if missing := self._size - len(kept):
            middle = KEPT_BYTES // 2
            kept[middle:middle] = f"\n[{missing:,} bytes are left out]\n".encode()
        return kept.decode(errors="replace")
