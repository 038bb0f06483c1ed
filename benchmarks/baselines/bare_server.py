"""The baseline for start-up time: the SDK's server, with one tool."""

from mcp.server import MCPServer

server = MCPServer("bare")


@server.tool()
def echo(text: str) -> str:
    return text


if __name__ == "__main__":
    server.run()
