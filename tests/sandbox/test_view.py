"""The variables that a command is given."""

from pathlib import Path

from mcp_swarms.workspace.sandbox.view import View


def test_rust_finds_the_folders_that_the_operator_names(tmp_path):
    def homes(*names):
        view = View(tmp_path, tmp_path, [], [tmp_path / name for name in names], [])
        variables = view.environment(tmp_path, Path("/tmp"))
        return {name: Path(value) for name, value in variables.items() if name.endswith("_HOME")}

    assert homes("vendor") == {}
    assert homes(".rustup", ".cargo/bin", ".cargo/registry") == {
        "RUSTUP_HOME": tmp_path / ".rustup",
        "CARGO_HOME": tmp_path / ".cargo",
    }
