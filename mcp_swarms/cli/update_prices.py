"""`update-prices`: the one command that fetches a price list."""

import asyncio
from typing import Annotated

import typer

from mcp_swarms.library.display import Display
from mcp_swarms.models.pricing.dated_list import FILE_NAME
from mcp_swarms.models.pricing.download import download
from mcp_swarms.settings import Settings
from mcp_swarms.text import counted


def update_prices(
    url: Annotated[
        str | None, typer.Option(help="A copy of the genai-prices list, in place of its own site.")
    ] = None,
) -> None:
    """Download today's prices into the home folder."""
    home = Settings.load().home
    models = asyncio.run(download(home, url))
    Display().line(
        f"Saved the prices of {counted(models, 'model')} in {home / FILE_NAME}. "
        "Running servers use them from their next call."
    )
