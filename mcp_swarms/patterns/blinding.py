"""Hiding who wrote an answer from the model that judges it. Models favour their own texts."""

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from itertools import chain, count

from mcp_swarms.core.agent_spec import AGGREGATOR, SYSTEM, USER
from mcp_swarms.core.calls.history import main_history
from mcp_swarms.core.conversation import Message
from mcp_swarms.core.journal import Answer
from mcp_swarms.models.base import Turn

#: Said to every model that writes from labelled answers.
HOW_TO_WRITE = (
    "Refer to an agent only by its label, spelt exactly as above and never translated. Write in "
    "the language of the task."
)
_MODEL_WORDS = (
    "gpt|openai|claude|anthropic|opus|sonnet|haiku|gemini|gemma|llama|mistral|grok|qwen|deepseek"
    "|codex|kimi"
)
_NAMES_A_MODEL = re.compile(rf"[\d/:]|{_MODEL_WORDS}", re.IGNORECASE)
# A shorter name, such as "A", is also an ordinary word.
_SHORTEST_HIDDEN = 2
current_labels: ContextVar["Labels | None"] = ContextVar("current_labels", default=None)


class Labels:
    """A neutral label for each agent, and the way back to the names.

    `task` is what the user wrote. A name that occurs in it is the subject, and is left in texts.
    `texts` are what the judge will read: no label may already mean something there.
    """

    def __init__(self, names: Sequence[str], task: str, texts: Sequence[str]) -> None:
        # Not a word such as "Agent", which the judge may also write before a number.
        stems = chain(["Anon"], (f"Anon{n}x" for n in count()))
        stem = next(s for s in stems if not any(map(_label_like(s).search, [task, *texts])))
        self._labels = {name: f"{stem}_{n}" for n, name in enumerate(dict.fromkeys(names), 1)}
        self._names = {str(n): name for n, name in enumerate(self._labels, 1)}
        self._label = _label_like(stem)
        self._hidden = [n for n in self._labels if len(n) >= _SHORTEST_HIDDEN and n not in task]

    @classmethod
    def of(cls, names: Sequence[str], messages: Sequence[Message]) -> "Labels":
        """For `names`, and whoever else has spoken in `messages`."""
        others = [m.role for m in messages if m.role not in (USER, SYSTEM, AGGREGATOR)]
        task = "\n".join(message.content for message in messages if message.role == USER)
        files = [file.content for m in messages for file in m.files if not file.is_image]
        return cls([*names, *others], task, [*files, *(message.content for message in messages)])

    def label(self, name: str) -> str:
        return self._labels.get(name, name)

    def name(self, label: str) -> str | None:
        """For text that is only a label, however a model has spelt it."""
        found = re.search(r"(\d{1,4})\W*$", label)
        return self._names.get(found[1]) if found else None

    def hide(self, text: str, *, in_discussion: bool = False) -> str:
        """Outside a discussion nobody knew the names, so a word such as "Security" is left."""
        names = [
            n for n in self._hidden if n in text and (in_discussion or _NAMES_A_MODEL.search(n))
        ]
        if not names:
            return text
        any_name = "|".join(map(re.escape, sorted(names, key=len, reverse=True)))
        vendor = f"(?:(?:{_MODEL_WORDS})/)??"  # A name leaves out its model's prefix.
        pattern = re.compile(rf"(?<![\w-]){vendor}({any_name})(?![\w-]|\.\d)", re.ASCII)
        return pattern.sub(lambda found: self._labels[found[1]], text)

    def restore(self, text: str) -> str:
        return self._label.sub(lambda found: self._names.get(found[1], found[0]), text)

    def restored(self, answer: Answer) -> Answer:
        reply = replace(answer.reply, text=self.restore(answer.reply.text))
        return answer.model_copy(update={"reply": reply})

    def history(self, messages: Sequence[Message]) -> list[Turn]:
        """The conversation as a judge sees it."""
        return main_history(AGGREGATOR, [self._without_names(message) for message in messages])

    @contextmanager
    def in_use(self) -> Iterator[None]:
        """In an algorithm: an agent asked now forgets its own replies, and its text gets names."""
        token = current_labels.set(self)
        try:
            yield
        finally:
            current_labels.reset(token)

    def _without_names(self, message: Message) -> Message:
        addressees = message.metadata.keys() & {"recipient", "receiver_agent"}
        metadata = message.metadata | {key: self.label(message.metadata[key]) for key in addressees}
        changes = {"role": self.label(message.role), "briefing": "", "metadata": metadata}
        if message.role != USER:
            changes["content"] = self.hide(message.content, in_discussion=True)
        return message.model_copy(update=changes)


def _label_like(stem: str) -> re.Pattern[str]:
    # Models also write it with a space or a hyphen, or escape the underscore as in Markdown.
    return re.compile(rf"(?<![A-Za-z0-9]){stem}(?:\\?_|[ -])?(\d{{1,4}})(?![\dx])", re.IGNORECASE)
