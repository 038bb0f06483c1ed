"""`mcp-swarms install`: adding this server to a client's settings, or printing its entry."""

import sys
from collections.abc import Sequence
from pathlib import Path
from typing import Annotated

import typer

from mcp_swarms.cli.install.clients import Client, client_named
from mcp_swarms.cli.install.entry import HOME, NAME, Table, edits, entry_for, table_at
from mcp_swarms.cli.install.files import SettingsFile
from mcp_swarms.errors import ConfigurationError
from mcp_swarms.settings import Settings


def install_or_print(
    client: Annotated[
        str, typer.Argument(help="claude-desktop, claude-code, cursor, vscode or codex.")
    ],
    root: Annotated[
        list[Path] | None,
        typer.Option(
            exists=True,
            file_okay=False,
            resolve_path=True,
            help="A folder whose files agents may be given. Repeat it for more.",
        ),
    ] = None,
    config: Annotated[
        Path | None, typer.Option(help="The file to edit, if not the client's usual one.")
    ] = None,
    print_only: Annotated[
        bool, typer.Option("--print", help="Show the entry, and change nothing.")
    ] = False,
) -> None:
    """Add this server to a client's settings."""
    action = print_entry if print_only else install
    action(client, Settings.load().home, root or (), config)


def print_entry(
    name: str, home: Path, roots: Sequence[Path] = (), path: Path | None = None
) -> None:
    """Print the entry alone. The file is not read, as it may hold keys or be malformed."""
    client = client_named(name)
    print(f"For {path or client.path}:", file=sys.stderr)
    print(_edited("", client, entry_for(client, home, roots, {})), end="")


def install(name: str, home: Path, roots: Sequence[Path] = (), path: Path | None = None) -> None:
    client = client_named(name)
    path = path or client.path
    try:
        file = SettingsFile(path)
        old = table_at(_parsed(file.text, client), client.section, NAME)
        entry = entry_for(client, home, roots, old)
        text = _edited(file.text, client, entry)
        backup = file.replace(text) if text != file.text else None
    except ConfigurationError as error:
        raise ConfigurationError(
            f"{path} was left as it is: {error}. Fix that and try again, or add the entry "
            f"yourself: `mcp-swarms install {name} --print` shows it."
        ) from None
    if text == file.text:
        print(f"{NAME} is already set up in {path}")
    else:
        print(f"{'Updated' if old else 'Added'} {NAME} in {path}")
        if backup:
            print(f"The earlier file is kept as {backup}")
        print(f"Restart {client.title} to load it.")
    if entry.get("required"):
        print(f"{client.title} waits for this server, and needs it to start (`required = true`).")
    keys = Path(str(entry["env"][HOME]), ".env")
    print(f"Provider keys go in {keys}, as lines like ANTHROPIC_API_KEY=...")


def _parsed(text: str, client: Client) -> Table:
    try:
        parsed = client.format.parse(text)
    except (ValueError, RecursionError) as error:
        raise ConfigurationError(f"it is not valid {client.format.name} ({error})") from None
    return table_at(parsed)


def _edited(text: str, client: Client, entry: Table) -> str:
    settings = _parsed(text, client)
    wanted = settings | {client.section: table_at(settings, client.section) | {NAME: entry}}
    try:
        for keys, value in edits(settings, wanted):
            text = client.format.assign(text, keys, value)
        result = client.format.parse(text)
    except ValueError:
        result = None
    # TOML has layouts that an editor can get wrong, so the result is read back before it counts.
    if any(edits(result, wanted)) or any(edits(wanted, result)):
        raise ConfigurationError(
            f"its `{client.section}` is laid out in a way that cannot be edited"
        )
    return text
