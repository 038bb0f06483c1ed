"""Checking an answer's links and `path:line` places against what the run was given.

It calls no model and opens no address, so it cannot tell whether a page says what is claimed.
"""

import json
import re
from collections.abc import Iterable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

from mcp_swarms.core.agent_spec import USER
from mcp_swarms.core.attachments import TEXT
from mcp_swarms.core.conversation import Message, files_in
from mcp_swarms.core.journal import Answer, Journal, Value, Warned
from mcp_swarms.escaping import MAX_PARSED_CHARACTERS
from mcp_swarms.markup.addresses import host_of, names_another_address, page_of, places_in, urls_in
from mcp_swarms.markup.prose import link_text, parsed
from mcp_swarms.text import clean, counted, shorten, strings_in
from mcp_swarms.threads import in_thread

_MOST_NAMED, _LONGEST_NAME = 4, 110
_MAY_CITE = re.compile(r"https?://|mailto:|:L?\d", re.IGNORECASE)
_EXAMPLE_HOST = re.compile(r"[^.]*|[\d.]+|(.*\.)?(example(\.\w+)?|local|localhost)|.*[{$].*")


@dataclass
class _Cited:
    urls: list[str] = field(default_factory=list)
    #: The real address of each link whose text names another, with that text.
    misnamed: dict[str, str] = field(default_factory=dict)
    places: list[re.Match[str]] = field(default_factory=list)


async def check_citations(
    answer: str, messages: Sequence[Message], instructions: Iterable[str], journal: Journal
) -> None:
    """Add a warning for each kind of fault. It replaces the one about an answer before a resume."""
    links: dict[str, str] = {}
    places: dict[str, str] = {}
    cited = _Cited()
    if _MAY_CITE.search(answer):
        cited = await in_thread(_cited_in, answer)
        places = await in_thread(_missing_lines, cited.places, messages)
    if cited.urls:
        links = await in_thread(_unsourced, cited.urls, [*instructions, *_given(messages, journal)])
    misnamed = [f"{url} (shown as {text})" for url, text in cited.misnamed.items()]
    for key, noun, fault, named, marked in (
        ("links", "link", "from no search, task, file or tool result", [*links.values()], links),
        ("names", "link", "whose text names another address", misnamed, {}),
        ("lines", "line", "that the attached files do not have", [*places.values()], places),
    ):
        text = f"The answer cites {counted(len(named), noun)} {fault}: {_listed(named)}"
        if named or journal.get(f"citations/{key}"):
            shown = clean(text) if named else ""
            journal.add(Warned(key=f"citations/{key}", text=shown, marked=list(marked)))


def _cited_in(answer: str) -> _Cited:
    """An address in code is an example. A place in a code block is a program's output."""
    cited = _Cited()
    with suppress(ValueError, RecursionError):  # In JSON, as of a vote, the strings are the text.
        answer = "\n\n".join(strings_in(json.loads(answer)))
    for block in parsed(answer[:MAX_PARSED_CHARACTERS]):
        if block.type == "definition":
            cited.urls.append(block.meta["url"])
        tokens, in_link = block.children or [], False
        for at, token in enumerate(tokens):
            if token.type == "link_open":
                url, text, in_link = str(token.attrs["href"]), link_text(tokens, at), True
                if not url.lower().startswith("mailto:"):
                    cited.urls.append(url)
                if names_another_address(text, url):
                    cited.misnamed[url] = text
            elif token.type == "link_close":
                in_link = False
            elif token.type == "text" and not in_link:
                urls = (url for _, url in urls_in(token.content))
                cited.urls += (url for url in urls if not _EXAMPLE_HOST.fullmatch(host_of(url)))
            cited.places += places_in(token.content)
    return cited


def _given(messages: Sequence[Message], journal: Journal) -> Iterator[str]:
    """All that the agents read and did not write themselves."""
    earlier = messages[: journal.opening.index]
    # An earlier run's tool results are not at hand, and its messages may quote them.
    used_tools = any("tool" in message.meta for message in earlier)
    for message in messages:
        if message.role == USER or (used_tools and message.index < len(earlier)):
            yield from (message.content, message.briefing)
        yield from (file.content for file in message.files if not file.is_image)
        yield from (source["url"] for source in message.meta.get("sources", ()))
    for entry in journal.entries:
        if isinstance(entry, Answer):
            yield from (source.url for source in entry.reply.sources)
        # A pattern's own tools have no row. They return what other agents wrote.
        elif isinstance(entry, Value) and journal.get(f"{entry.key}/row") and entry.value["ok"]:
            yield entry.value["text"]


def _unsourced(urls: Sequence[str], given: Sequence[str]) -> dict[str, str]:
    """The address of each page that was not given, by `page_of`."""
    known = {page_of(url) for text in given for _, url in urls_in(text.replace("\\/", "/"))}
    known.update(page_of(text) for text in given if text.startswith("http"))
    return {page: url for url in urls if (page := page_of(url)) not in known}


def _missing_lines(places: Sequence[re.Match[str]], messages: Sequence[Message]) -> dict[str, str]:
    """A description of each place that lies outside every attached file that it could mean."""
    lengths: dict[str, int] = {}
    for path, file in files_in(messages).items() if places else ():
        if file.media_type == TEXT:
            parts = path.replace("\\", "/").split("/")
            count = file.content.removesuffix("\n").count("\n") + 1
            for ending in ("/".join(parts[at:]) for at in range(len(parts))):
                lengths[ending] = max(count, lengths.get(ending, 0))
    missing = {}
    for place in places:
        path = place["path"].replace("\\", "/").removeprefix("./")
        first, last = int(place["first"]), int(place["last"] or place["first"])
        may_be_host = path.isalnum() and path.islower()  # As in db:5432.
        if path in lengths and not may_be_host and not 0 < max(first, last) <= lengths[path]:
            missing[place[0]] = f"{place[0]} (it has {counted(lengths[path], 'line')})"
    return missing


def _listed(names: Sequence[str]) -> str:
    shown = [shorten(name, _LONGEST_NAME) for name in names[:_MOST_NAMED]]
    if len(names) > _MOST_NAMED:
        shown.append(f"and {len(names) - _MOST_NAMED:,} more")
    return ", ".join(shown)
