"""What the simulated provider would bill."""

from dataclasses import dataclass

from benchmarks.script import CACHED_PRICE, INPUT_PRICE, OUTPUT_PRICE, TOKEN_CHARACTERS

_BLOCK = 16
_COARSE_BLOCK, _COARSE_MINIMUM = 128, 1024


@dataclass
class Bill:
    calls: int = 0
    #: Tokens generated before the reply ended or the caller closed the stream.
    output: int = 0
    #: The same, if the provider billed the whole reply of a closed stream.
    whole_output: int = 0
    uncached: int = 0
    #: The same, if the cache ignored short prefixes and worked in large blocks.
    coarsely_uncached: int = 0
    cached: int = 0

    @property
    def cents(self) -> float:
        read = self.uncached * INPUT_PRICE + self.cached * CACHED_PRICE
        return (read + self.output * OUTPUT_PRICE) / 1e4

    def add_input(self, size: int, cached: int) -> None:
        self.calls += 1
        self.cached += cached
        self.uncached += size - cached
        coarse = cached - cached % _COARSE_BLOCK if cached >= _COARSE_MINIMUM else 0
        self.coarsely_uncached += size - coarse


class PrefixCache:
    def __init__(self) -> None:
        self._prefixes: set[int] = set()

    def read(self, prompt: str) -> int:
        """How many leading tokens of `prompt`, in whole blocks, an earlier prompt began with."""
        step, prefix, cached = _BLOCK * TOKEN_CHARACTERS, 0, 0
        for end in range(step, len(prompt) + 1, step):
            prefix = hash((prefix, prompt[end - step : end]))
            cached += _BLOCK * (prefix in self._prefixes)
            self._prefixes.add(prefix)
        return cached
