"""The floor: the requests that the server sent, sent again by LiteLLM with nothing around it."""

import asyncio
from typing import Any

import litellm

from benchmarks.players.cues import Play, follow

# One loop throughout, so that connections are kept as they are in the server.
run = asyncio.Runner().run


def replay(waves: list[list[dict[str, Any]]]) -> Play:
    """Each wave's requests go at once."""

    async def play() -> list[str]:
        responses = []
        for wave in waves:
            responses += await asyncio.gather(*(litellm.acompletion(**body) for body in wave))
        return [response.choices[0].message.content for response in responses]

    return lambda: run(play())


if __name__ == "__main__":
    follow(replay)
