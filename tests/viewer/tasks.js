// Runs one task and cancels another with the official Tasks client: `node tasks.js URL`.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import { createTaskSessionFromClient } from "@modelcontextprotocol/ext-tasks/client";

const url = new URL(process.argv[2]);
const protocolVersion = "2026-07-28";
const clientInfo = { name: "test client", version: "1" };
const clientCapabilities = { extensions: { "io.modelcontextprotocol/tasks": {} } };
const client = new Client(clientInfo, { versionNegotiation: { mode: "auto" } });
await client.connect(new StreamableHTTPClientTransport(url));

// The package leaves sending to its host.
async function rawDispatch(request) {
  const response = await fetch(url, {
    method: "POST",
    headers: {
      "content-type": "application/json",
      accept: "application/json, text/event-stream",
      "mcp-protocol-version": protocolVersion,
      "mcp-method": request.method,
      "mcp-name": request.params.taskId ?? request.params.name,
    },
    body: JSON.stringify({ jsonrpc: "2.0", id: 1, ...request }),
  });
  const { result, error } = JSON.parse((await response.text()).match(/\{.*\}/)[0]);
  return error ? { kind: "error", error } : { kind: "result", result };
}

const session = createTaskSessionFromClient(client, {
  endpointId: "swarms",
  rawDispatch,
  v2RequestFraming: { protocolVersion, clientInfo, clientCapabilities },
});
const quick = await session.callTool("send_message", { message: "Quick" });
const slow = await session.callTool("send_message", { message: "Slow" });
await slow.cancel();
const ends = [];
for (const call of [quick, slow]) ends.push({ kind: call.kind, ...(await call.settle()).outcome });
console.log(JSON.stringify(ends));
await session.close();
await client.close();
