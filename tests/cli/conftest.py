import io
import sys

import pytest

from mcp_swarms.cli import main


@pytest.fixture
def cli(capsys, monkeypatch):
    def cli(*arguments, stdin=b""):
        monkeypatch.setattr(sys, "argv", ["mcp-swarms", *arguments])
        monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(stdin)))
        with pytest.raises(SystemExit) as ended:
            main()
        return ended.value.code, *capsys.readouterr()

    return cli
