import io
import itertools
import subprocess
import sys

import pytest

from mcp_swarms.cli.stdin import piped_text
from mcp_swarms.decoding import decode

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
LINES = {
    "cp1252": ["# café", "It’s “€5” – cheap", "Você não é o revisor.", "Søren på øen", "Größe"],
    "cp1250": ["Zażółć gęślą jaźń, proszę sprawdzić błędy w kodzie"],
    "cp1251": ["Вы проверяете код и ищете ошибки. Будьте кратки."],
    "cp1253": ["Καλημέρα κόσμε, ελέγξτε τον κώδικα"],
    "cp1254": ["Lütfen kodu gözden geçirin, değişiklik yapmayın ışık"],
    "cp932": ["# こんにちは世界、コードを確認してください"],
}


@pytest.mark.parametrize(("page", "line"), [(p, t) for p, texts in LINES.items() for t in texts])
def test_text_reads_the_same_however_it_was_saved(page, line):
    text = "import os\n" * 20 + line + "\n"
    for encoding in (page, *UNICODE):
        for ending in ("\n", "\r\n", "\r"):
            guesses = []
            assert decode(text.replace("\n", ending).encode(encoding), guesses.append) == text
            assert len(guesses) == (encoding in (page, "utf-16-le", "utf-16-be")), encoding


@pytest.mark.parametrize(
    "line", ["C'est déjà l'été.", "Il a été très déçu.", "Voilà une crème brûlée.", "# café"]
)
def test_one_french_sentence_is_read_as_cp1252(line):
    guesses = []
    assert decode(line.encode("cp1252"), guesses.append) == line
    assert guesses == ["cp1252"]


@pytest.mark.parametrize("page", [page for page in LINES if page != "cp1252"])
def test_one_sentence_in_another_encoding_is_not(page):
    assert decode(LINES[page][0].encode(page)) == LINES[page][0]


def test_a_table_of_polish_names_and_chinese_yaml_are_read_correctly():
    first, last = ["Łukasz", "Paweł", "Anna", "Józef"], ["Wiśniewski", "Dąbrowski", "Nowak"]
    names = itertools.cycle(itertools.product(first, last))
    table = "".join(f"{number},{','.join(next(names))}\n" for number in range(200))
    assert decode(table.encode("cp1250")) == table
    team = "agents:\n  - agent_name: 审查员\n    system_prompt: 你负责检查代码中的错误。\n"
    assert decode(team.encode("gbk")) == team


@pytest.mark.parametrize(
    "data",
    [
        b"import os\n" * 20 + "# Привет, мир".encode("cp1251"),
        "Grüße aus Köln ".encode() + b"\xff",
    ],
    ids=["two words of Russian", "UTF-8 with a damaged byte"],
)
def test_a_guess_that_may_be_wrong_is_reported(data):
    guesses = []
    text = decode(data, guesses.append)
    assert [data.decode(guess, errors="replace") for guess in guesses] == [text]


def test_a_guess_for_piped_text_is_reported(monkeypatch, capsys):
    monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO("Größe".encode("cp1252"))))
    assert piped_text() == "Größe"
    assert "read as cp1252" in capsys.readouterr().err


def test_utf8_does_not_load_the_detector():
    code = "import sys, mcp_swarms.decoding as d; d.decode(b'\\xc3\\xa9'); print(*sys.modules)"
    assert "chardet" not in subprocess.check_output([sys.executable, "-c", code], text=True)


@pytest.mark.parametrize("data", [b"\x7fELF\x02\x01\x01\x00\x00", bytes(range(1, 256))])
def test_binary_is_not_text(data):
    assert decode(data) is None
