"""A client on the 1.x Python SDK. Usage: sdk_client.py stdio|sse|http COMMAND...|URL"""

import asyncio
import json
import os
import sys

from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def main(transport, target, *args):
    if transport == "stdio":
        target = StdioServerParameters(command=target, args=list(args), env=dict(os.environ))
    connect = {"stdio": stdio_client, "sse": sse_client, "http": streamable_http_client}[transport]
    async with connect(target) as (reader, writer, *_), ClientSession(reader, writer) as session:
        version = (await session.initialize()).protocolVersion
        result = (await session.call_tool("aggregate", {"task": "Go"})).structuredContent
        transcript = (await session.read_resource(result["uri"])).contents[0].text
    print(json.dumps({"version": version, "result": result, "transcript": transcript}))


asyncio.run(main(*sys.argv[1:]))
