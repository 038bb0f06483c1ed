"""An agent that asks the server for a verdict over MCP, and acts on it."""

import asyncio
import os
import sys

from mcp import Client, StdioServerParameters

SERVER = StdioServerParameters(
    command=sys.executable, args=["-m", "mcp_swarms"], env=dict(os.environ)
)
VERDICT = {
    "type": "object",
    "properties": {"reason": {"type": "string"}, "safe": {"type": "boolean"}},
    "required": ["reason", "safe"],
}


async def main():
    async with Client(SERVER) as client:
        task = "Is it safe to run `DELETE FROM orders WHERE id = id` in production?"
        reply = await client.call_tool("aggregate", {"task": task, "answer_schema": VERDICT})
        while (result := reply.structured_content) and result["status"] == "running":
            wait = {"conversation_id": result["conversation_id"]}
            reply = await client.call_tool("get_conversation", wait)
    if not result or result["status"] != "completed":
        sys.exit(reply.content[0].text)
    print("Going ahead:" if result["data"]["safe"] else "Stopping:", result["data"]["reason"])


asyncio.run(main())
