"""What the simulated model says, and when. It is the same for every contender.

Each reply opens with a mark, and the marks in a request say which turn it is. So a contender gets
the expected replies only if it sends the whole transcript.
"""

import math
import random
import re
from dataclasses import dataclass
from itertools import product

MODEL = "gpt-4.1-mini"
TASK = "Should a team of eight split its monolith into services? Weigh cost, risk and speed."
THRESHOLD, RECENCY_PENALTY = 0.5, 0.3
TOKEN_CHARACTERS = 4
WORDS = ["".join(letters) for letters in product("bdfgklmnprstvz", "aeiou", "bdgklmnprstx")]
_MARK = re.compile(r"@\d+-\d+@")
_SEAT = re.compile(r"Your seat is number (\d+)")


@dataclass(frozen=True)
class Line:
    delay: float
    score: float
    text: str

    @property
    def bid_opening(self) -> str:
        """As much of a bid as shows its score."""
        return f'{{"score":{self.score},'


@dataclass(frozen=True)
class Scene:
    agents: int
    turns: int
    #: The least and the most seconds before the first token.
    delay: tuple[float, float] = (0, 0)
    #: The least and the most tokens in a reply.
    length: tuple[int, int] = (200, 200)
    seconds_per_token: float = 0
    prefix_cache: bool = False
    #: The provider keeps every nth request, for bare LiteLLM to send again.
    keep_every: int = 1
    seed: int = 0

    def line(self, turn: int, seat: int) -> Line:
        dice = random.Random(f"{self.seed} {turn} {seat}")
        delay, score = dice.uniform(*self.delay), dice.randint(55, 95) / 100
        size = dice.randint(*self.length)
        text = " ".join([f"@{turn}-{seat}@", *dice.choices(WORDS, k=size)])
        return Line(delay, score, text[: size * TOKEN_CHARACTERS - 1] + ".")

    def speakers(self) -> list[int]:
        """Who wins each turn of a group chat, by the plain rule."""
        seats: list[int] = []
        for turn in range(self.turns):
            scores = [self.line(turn, seat).score for seat in range(self.agents)]
            if seats:
                scores[seats[-1]] = round(scores[seats[-1]] - RECENCY_PENALTY, 9)
            seats.append(scores.index(max(scores)))
        return seats


def name(seat: int) -> str:
    return f"Analyst{seat}"


def system_prompt(seat: int) -> str:
    return f"You are a careful software architect on a panel. Your seat is number {seat}."


def place(prompt: str) -> tuple[int, int]:
    """The turn and the seat that `prompt` asks for. An aggregator takes seat 0."""
    seat = _SEAT.search(prompt)
    return len(set(_MARK.findall(prompt))), int(seat[1]) if seat else 0


def tokens(text: str) -> int:
    return math.ceil(len(text) / TOKEN_CHARACTERS)
