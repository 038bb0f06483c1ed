"""What the simulated model says, and when. It is the same for every system.

Each reply starts with a marker, and the markers in a request say which turn it is. So a system gets
the expected replies only if it sends the whole transcript.
"""

import math
import random
import re
from dataclasses import dataclass
from itertools import product

MODEL = "gpt-4.1-mini"
#: Its list prices, in USD per million tokens.
INPUT_PRICE, CACHED_PRICE, OUTPUT_PRICE = 0.4, 0.1, 1.6
TASK = "Should a team of eight split its monolith into services? Weigh cost, risk and speed."
THRESHOLD, RECENCY_PENALTY = 0.5, 0.3
TOKEN_CHARACTERS = 4
WORDS = ["".join(letters) for letters in product("bdfgklmnprstvz", "aeiou", "bdgklmnprstx")]
_MARK = re.compile(r"@\d+-\d+@")
_AGENT = re.compile(r"Your seat is number (\d+)")


@dataclass(frozen=True)
class Reply:
    delay: float
    score: float
    text: str

    @property
    def bid_opening(self) -> str:
        """The start of a bid, up to the end of its score."""
        return f'{{"score":{self.score},'


@dataclass(frozen=True)
class Scenario:
    agents: int
    turns: int
    #: The minimum and maximum seconds before the first token.
    delay: tuple[float, float] = (0, 0)
    #: The minimum and maximum tokens in a reply.
    length: tuple[int, int] = (200, 200)
    seconds_per_token: float = 0
    prefix_cache: bool = False
    #: The provider keeps every nth request, for bare LiteLLM to send again.
    keep_every: int = 1
    seed: int = 0
    #: The last agent waits this many times as long for its first token.
    slowdown: float = 1

    def reply(self, turn: int, agent: int) -> Reply:
        rng = random.Random(f"{self.seed} {turn} {agent}")
        delay, score = rng.uniform(*self.delay), rng.randint(55, 95) / 100
        delay *= self.slowdown if agent == self.agents - 1 else 1
        size = rng.randint(*self.length)
        text = " ".join([f"@{turn}-{agent}@", *rng.choices(WORDS, k=size)])
        return Reply(delay, score, text[: size * TOKEN_CHARACTERS - 1] + ".")

    def speakers(self) -> list[int]:
        """Who wins each turn of a group chat, by the plain rule."""
        winners: list[int] = []
        for turn in range(self.turns):
            scores = [self.reply(turn, agent).score for agent in range(self.agents)]
            if winners:
                scores[winners[-1]] = round(scores[winners[-1]] - RECENCY_PENALTY, 9)
            winners.append(scores.index(max(scores)))
        return winners


def name(agent: int) -> str:
    return f"Analyst{agent}"


def system_prompt(agent: int) -> str:
    return f"You are a careful software architect on a panel. Your seat is number {agent}."


def turn_and_agent(prompt: str) -> tuple[int, int]:
    """The turn and the agent's number that `prompt` asks for. An aggregator is number 0."""
    agent = _AGENT.search(prompt)
    return len(set(_MARK.findall(prompt))), int(agent[1]) if agent else 0


def tokens(text: str) -> int:
    return math.ceil(len(text) / TOKEN_CHARACTERS)
