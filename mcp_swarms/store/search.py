"""Finding conversations by the words in them."""

import re
import unicodedata
from collections.abc import Iterable

import sqlalchemy as sa

from mcp_swarms.store.schema import conversations, messages

_WORD = re.compile(r"[^\W_]+")
_ACCENTS = re.compile("[\u0300-\u036f]")
# The word index cannot split scripts that are written without spaces.
_UNSPACED = re.compile("[\u0e00-\u0eff\u1000-\u109f\u1780-\u17ff\u2e80-\ud7af]")
_MOST_WORDS = 16
# Together these keep a row under the megabyte that a tsvector can hold.
_LONGEST_WORD, _WORDS_PER_ROW = 100, 2000

_SQLITE = sa.table("words", sa.column("rowid"), sa.column("words"))
_POSTGRES = sa.table("words", sa.column("conversation_id"), sa.column("words"))
_ADD = sa.text("INSERT INTO words VALUES (:id, array_to_tsvector(string_to_array(:words, ' ')))")


def index(db: sa.Connection, conversation_id: str, texts: Iterable[str]) -> None:
    """Make new messages findable. On SQLite, a trigger has done so."""
    if db.dialect.name == "postgresql":
        # PostgreSQL's own parser keeps paths and addresses whole, and depends on the locale.
        found = list({word for text in texts for word in _folded(text)})
        for start in range(0, len(found), _WORDS_PER_ROW):
            row = " ".join(found[start : start + _WORDS_PER_ROW])
            db.execute(_ADD, {"id": conversation_id, "words": row})


def conditions(db: sa.Connection, query: str) -> list[sa.ColumnElement[bool]]:
    """For each word of `query`: that some word in the conversation starts with it."""
    words = (_WORD.findall(query) or query.split())[:_MOST_WORDS]
    return [_has(word, db.dialect.name) for word in words]


def _has(word: str, dialect: str) -> sa.ColumnElement[bool]:
    with_message = sa.select(messages.c.conversation_id)
    if _UNSPACED.search(word) or not word.isalnum():
        has = messages.c.content.contains if dialect == "sqlite" else messages.c.content.icontains
        return conversations.c.id.in_(with_message.where(has(word, autoescape=True)))
    if dialect == "sqlite":
        rows = sa.select(_SQLITE.c.rowid).where(_SQLITE.c.words.match(f'"{word}"*'))
        # This stops at a full page, however common the word. The `+ 0` keeps SQLite from
        # looking up every matching message for each conversation.
        own = messages.c.conversation_id == conversations.c.id
        return sa.exists().where(own, (messages.c.id + 0).in_(rows))
    prefixes = " & ".join(f"'{part}':*" for part in _folded(word))
    matches = sa.text("words @@ CAST(:prefixes AS tsquery)")
    having = sa.select(_POSTGRES.c.conversation_id).where(
        matches.bindparams(sa.bindparam("prefixes", prefixes, unique=True))
    )
    return conversations.c.id.in_(having)


def _folded(text: str) -> list[str]:
    plain = _ACCENTS.sub("", unicodedata.normalize("NFD", text.lower())).replace("ς", "σ")
    return [word[:_LONGEST_WORD] for word in _WORD.findall(plain)]
