"""What an active run has not posted yet: drafts, interjections, and who is working."""

from markupsafe import Markup

from mcp_swarms.core.agent_spec import USER
from mcp_swarms.core.drafts import Draft
from mcp_swarms.core.journal import Attempt
from mcp_swarms.markup.names import Names, avatar, model_label
from mcp_swarms.markup.prose import prose, uncached_prose
from mcp_swarms.markup.tags import mark, tag
from mcp_swarms.results.result import Result
from mcp_swarms.store.records import Snapshot
from mcp_swarms.text import counted

_MAX_DRAFTS, _MAX_NAMES = 12, 4
# Text that is being written is parsed again at every read, so a long one is shown plain.
_MAX_PARSED_LENGTH = 20_000


def pending(snapshot: Snapshot, run: Result, names: Names) -> list[Markup]:
    """List items, in the order of posting: drafts in the agents' order, then interjections."""
    if run.status != "running":
        return []
    drafts = snapshot.drafts
    models = {e.agent_name: e.model for e in snapshot.entries if isinstance(e, Attempt)}
    places = {agent.agent_name: place for place, agent in enumerate(run.agents)}
    ordered = sorted(drafts, key=lambda draft: places.get(draft.agent_name, len(places)))
    shown, rest = ordered[:_MAX_DRAFTS], len(ordered) - _MAX_DRAFTS
    items = [_draft(draft, models.get(draft.agent_name), names) for draft in shown]
    if rest > 0:
        items.append(tag("li.aside", f"and {counted(rest, 'more draft')}"))
    writing = {draft.agent_name for draft in drafts if not draft.is_finished}
    for state in ("working", "retrying"):
        agents = (agent.agent_name for agent in run.activity or () if agent.state == state)
        if busy := [name for name in agents if name not in writing]:
            who = names.several(busy) if len(busy) <= _MAX_NAMES else f"{len(busy)} agents"
            items.append(tag("li.busy", who, f" {'is' if len(busy) == 1 else 'are'} {state}"))
    return items + [_interjection(text, names) for text in snapshot.unposted]


def _draft(draft: Draft, model: str | None, names: Names) -> Markup:
    name, text = draft.agent_name, draft.text
    if draft.is_finished:
        kind, label, body = "finished", "Draft: finished, not yet posted", prose(text)
    else:
        kind, label = "writing", "Draft: being written"
        is_short = len(text) <= _MAX_PARSED_LENGTH
        body = uncached_prose(text) if is_short else tag("p.unformatted", text, dir="auto")
    heading = tag("h2", names.one(name), model_label(name, model), mark(label))
    said = tag("div.said", heading, tag("div.text", body))
    return tag(f"li.draft.{kind}", avatar(name), said, style=names.colour(name))


def _interjection(text: str, names: Names) -> Markup:
    heading = tag("h2", tag("span.name", "Interjection"), mark("waits for the next turn"))
    return tag("li.unposted", heading, prose(text), style=names.colour(USER))
