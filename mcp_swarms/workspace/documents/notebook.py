"""A Jupyter notebook as Markdown: its cells, and their outputs that are text."""

import json
import re
from collections.abc import Iterator
from itertools import groupby
from typing import Any

from mcp_swarms.workspace.documents.markdown import Notes, joined
from mcp_swarms.workspace.documents.refusals import RefusedError

_TERMINAL_CODE = re.compile(r"\x1b\[[0-9;?]*[A-Za-z]")
_INLINE_DATA = re.compile(r"data:(\w+)/[\w.+-]+;base64,[A-Za-z0-9+/=]{100,}")
_TEXT_TYPES = ("text/markdown", "text/plain", "text/latex", "application/json")
# What Python prints for an object that has no text of its own.
_OBJECT = re.compile(r"<[^\n]*>")


def read(text: str) -> tuple[str, list[str]]:
    """The notebook as Markdown, and the warnings about it."""
    notebook, notes = json.loads(text), Notes()
    if "worksheets" in notebook:
        remedy = "Open it in Jupyter and save it again."
        raise RefusedError("is a notebook in a format older than version 4", remedy)
    about = notebook.get("metadata") or {}
    language = about.get("language_info", {}).get("name")
    language = language or about.get("kernelspec", {}).get("language", "")
    cells = enumerate(notebook["cells"], 1)
    markdown = joined(joined(_cell(cell, n, language, notes), "\n") for n, cell in cells)

    def leave_out(found: re.Match[str]) -> str:
        return notes.leave_out("picture" if found[1] == "image" else "embedded object")

    return _INLINE_DATA.sub(leave_out, markdown) or "[No cells]", notes.warnings


def _cell(cell: dict[str, Any], number: int, language: str, notes: Notes) -> Iterator[str]:
    kind, source, count = cell["cell_type"], _text(cell["source"]), cell.get("execution_count")
    yield f"[Cell {number}: {kind}{f', run as In [{count}]' if count else ''}]"
    yield _fenced(source, language) if kind == "code" else source
    yield from (notes.leave_out("picture", name) for name in cell.get("attachments") or ())
    # Tools that run notebooks store each update of a progress bar as an output of its own.
    for stream, outputs in groupby(cell.get("outputs") or (), _stream):
        if stream:
            printed = _on_screen("".join(_text(output["text"]) for output in outputs))
            yield f"Output{' (stderr)' if stream == 'stderr' else ''}:\n{_fenced(printed)}"
        else:
            yield from (part for output in outputs for part in _output(output, notes))


def _stream(output: dict[str, Any]) -> str | None:
    return output.get("name", "stdout") if output["output_type"] == "stream" else None


def _output(output: dict[str, Any], notes: Notes) -> Iterator[str]:
    if output["output_type"] == "error":
        last = f"{output['ename']}: {output['evalue']}"
        trace = _on_screen("\n".join(output.get("traceback") or ()))
        yield "Error:\n" + _fenced(trace if last in trace else f"{trace}\n{last}")
    else:
        yield from _result(output.get("data", {}), notes)


def _result(forms: dict[str, Any], notes: Notes) -> Iterator[str]:
    """One result comes in several forms, such as a table in HTML and in plain text."""
    texts = [_text(forms[kind]) for kind in _TEXT_TYPES if kind in forms]
    real = next((text for text in texts if not _OBJECT.fullmatch(text)), None)
    if text := real or next(iter(texts), ""):
        yield f"Output:\n{_fenced(_on_screen(text))}"
    others = [kind for kind in forms if kind not in _TEXT_TYPES]
    if any(kind.startswith("image/") for kind in others):
        yield notes.leave_out("picture")
    elif others and (real is None or others != ["text/html"]):
        yield notes.leave_out("rich output", others[0])


def _text(value: Any) -> str:
    """Text is stored whole, or as a list of lines."""
    if isinstance(value, list) and all(isinstance(line, str) for line in value):
        value = "".join(value)
    text = value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)
    return text.replace("\r\n", "\n")


def _on_screen(text: str) -> str:
    """Without colours, and with only the last state of a progress bar."""
    lines = _TERMINAL_CODE.sub("", text).split("\n")
    return "\n".join(line.rstrip("\r").rpartition("\r")[2] for line in lines)


def _fenced(text: str, language: str = "") -> str:
    fence = "`" * (max(map(len, re.findall("`{3,}", text)), default=2) + 1)
    return "\n".join([fence + language, text.strip("\n"), fence])
