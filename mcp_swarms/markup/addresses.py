"""Finding web addresses and `path:line` places in text."""

import re
from collections.abc import Iterator
from urllib.parse import unquote

_URL = re.compile(r"https?://[^\s<>\"`\\|\u3000-\u303f\uff00-\uff65“”]+", re.IGNORECASE)
_PLACE = re.compile(
    r"""(?<![\w./\\@+-]) (?P<path>[\w./\\@+-]{1,500})
    :L?(?P<first>\d{1,9}) (?:[-–]L?(?P<last>\d{1,9}))? (?!\w)""",
    re.VERBOSE,
)
_HOST = re.compile(r"(?:https?://|mailto:)(?:[^/?#\\]*@)?(?:www\.)?([^/?#\\:]*)", re.IGNORECASE)
# Only endings that no common file has, as a link's text is often a name such as README.md.
_DOMAIN = re.compile(
    r"(?<![\w./@-])(?:www\.[\w.-]+\w|(?:[a-z\d-]+\.){1,5}(?:com|org|net|gov|edu|io|uk))(?!\.?\w)"
)
_OPENERS = {")": "(", "]": "[", "}": "{"}


def urls_in(text: str) -> Iterator[tuple[int, str]]:
    """Each address and where it starts, without the punctuation of the sentence around it."""
    for found in _URL.finditer(text.replace("](", "] ")):
        url, end = found[0], len(found[0])
        unopened = {c: url.count(c) - url.count(opener) for c, opener in _OPENERS.items()}
        while (last := url[end - 1]) in ".,;:!?*'’…" or unopened.get(last, 0) > 0:
            unopened[last] = unopened.get(last, 0) - 1
            end -= 1
        yield found.start(), url[:end]


def places_in(text: str) -> Iterator[re.Match[str]]:
    """What may be a `path:line`, or a range of lines. A time or a host and port also fits."""
    return _PLACE.finditer(_URL.sub(lambda url: " " * len(url[0]), text))


def host_of(url: str) -> str:
    found = _HOST.match(url)
    return unquote(found[1]).lower() if found else ""


def page_of(url: str) -> str:
    """The same for addresses that differ only in ways that lead to the same page."""
    address, _, fragment = url.partition("#")
    address, _, query = address.partition("://")[2].partition("?")
    host, _, path = address.partition("/")
    pairs = "&".join(pair for pair in query.split("&") if not pair.startswith("utm_"))
    route = fragment if fragment[:1] in ("/", "!") else ""
    return unquote(f"{host.lower().removeprefix('www.')}/{path.rstrip('/')}?{pairs}#{route}")


def names_another_address(text: str, url: str) -> bool:
    """Whether a link's text gives an address that the link does not lead to."""
    if written := [each for _, each in urls_in(text)]:
        # The text may be only the start of the address.
        starts = [page_of(each).removesuffix("#").removesuffix("?") for each in written]
        return not any(map(page_of(url).startswith, starts))
    hosts = [name.removeprefix("www.") for name in _DOMAIN.findall(text)]
    return bool(hosts) and not any(f".{host_of(url)}".endswith(f".{name}") for name in hosts)
