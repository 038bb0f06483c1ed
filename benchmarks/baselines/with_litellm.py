"""The baseline: the requests that the server sent, sent again by LiteLLM with nothing around it."""

import asyncio
from typing import Any

import litellm

from benchmarks.baselines.jobs import Job, serve_jobs

# One loop throughout, so that connections are kept as they are in the server.
run = asyncio.Runner().run


def replay(batches: list[list[dict[str, Any]]]) -> Job:
    """The requests of each batch are sent at once."""

    async def job() -> list[str]:
        responses = []
        for batch in batches:
            responses += await asyncio.gather(*(litellm.acompletion(**body) for body in batch))
        return [response.choices[0].message.content for response in responses]

    return lambda: run(job())


if __name__ == "__main__":
    serve_jobs(replay)
