import pytest

from mcp_swarms.decoding import decode

UNICODE = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]
LINES = {
    "cp1252": ["# café", "It’s “€5” – cheap", "Você não é o revisor.", "Søren på øen", "Größe"],
    "cp1250": ["Zażółć gęślą jaźń, proszę sprawdzić błędy w kodzie"],
    "cp1251": ["# Привет, мир", "Вы проверяете код и ищете ошибки. Будьте кратки."],
    "cp1253": ["Καλημέρα κόσμε, ελέγξτε τον κώδικα"],
    "cp1254": ["Lütfen kodu gözden geçirin, değişiklik yapmayın ışık"],
    "cp932": ["# こんにちは世界、コードを確認してください"],
}


@pytest.mark.parametrize(("page", "line"), [(p, t) for p, texts in LINES.items() for t in texts])
def test_text_reads_the_same_however_it_was_saved(page, line):
    text = "import os\n" * 20 + line + "\n"
    for encoding in (page, *UNICODE):
        for ending in ("\n", "\r\n", "\r"):
            assert decode(text.replace("\n", ending).encode(encoding)) == text, encoding


def test_one_stray_byte_spoils_only_itself():
    assert decode("Grüße aus Köln ".encode() + b"\xff") == "Grüße aus Köln \ufffd"


@pytest.mark.parametrize("data", [b"\x7fELF\x02\x01\x01\x00\x00", bytes(range(1, 256))])
def test_binary_is_not_text(data):
    assert decode(data) is None
