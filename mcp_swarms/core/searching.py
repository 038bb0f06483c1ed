"""The web searches of one agent's turn: their limits, their pauses and their sources."""

from dataclasses import replace

from mcp_swarms.core.calls.question import Question
from mcp_swarms.core.journal import Answer
from mcp_swarms.core.run import Run
from mcp_swarms.models.base import Reply, Turn
from mcp_swarms.models.search.anthropic import continued
from mcp_swarms.models.search.sources import usable_sources

SEARCHES_PER_REQUEST = 5
#: A turn that has made this many starts no request that may search.
SEARCHES_PER_TURN = 10
MAX_PAUSES = 3


class SearchingTurn:
    """Asks the questions of one turn. Each request has its own key, so a replay pays for none."""

    def __init__(self, run: Run, may_search: bool) -> None:
        self._run, self._may_search = run, may_search
        self._replies: list[Reply] = []

    async def ask(self, question: Question, key: str) -> Answer:
        """A reply that is not paused, with all of its text and the turn's sources so far."""
        answer = await self._ask(question, key, 0)
        reply = answer.reply
        for pauses in range(1, MAX_PAUSES + 2):
            if not reply.paused:
                break
            # Its searches go back with it. The text is for a fallback, which cannot read them.
            so_far = Turn("assistant", (reply.text.strip() or "(Searching.)",), "closing", reply)
            going_on = replace(question, turns=(*question.turns, so_far))
            answer = await self._ask(going_on, f"{key}~{pauses}", pauses)
            reply = continued(reply, answer.reply)
        cited = [s for r in self._replies if not r.uncited for s in r.sources]
        sources = usable_sources(cited or (s for r in self._replies for s in r.sources))
        reply = replace(reply, sources=sources, uncited=bool(sources and not cited))
        return answer.model_copy(update={"reply": reply})

    async def _ask(self, question: Question, key: str, pauses: int) -> Answer:
        if self._may_search and question.may_call and not question.output:
            searches, name = sum(r.searches for r in self._replies), question.agent.agent_name
            if pauses > MAX_PAUSES:
                self._run.warn(f"{name} had to answer after its search paused {pauses} times.")
            elif searches >= SEARCHES_PER_TURN:
                self._run.warn(f"{name} had to go on without the web after {searches} searches.")
            else:
                question = replace(question, searches=SEARCHES_PER_REQUEST)
        answer = await self._run.ask(question, key)
        self._replies.append(answer.reply)
        return answer
