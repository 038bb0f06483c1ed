// A client on the TypeScript SDK. Usage: sdk_client.js 1|2 stdio|sse|http COMMAND...|URL
const [major, transport, target, ...args] = process.argv.slice(2);

const modules = {
  1: ["index", "stdio", "sse", "streamableHttp"].map((name) => `sdk/client/${name}.js`),
  2: ["client", "client/stdio"],
}[major];
const sdk = Object.assign(
  {},
  ...(await Promise.all(modules.map((name) => import(`@modelcontextprotocol/${name}`)))),
);
const connect = {
  stdio: () => new sdk.StdioClientTransport({ command: target, args, env: process.env }),
  sse: () => new sdk.SSEClientTransport(new URL(target)),
  http: () => new sdk.StreamableHTTPClientTransport(new URL(target)),
}[transport];

const options = major === "2" ? { versionNegotiation: { mode: "auto" } } : {};
const client = new sdk.Client({ name: "outside", version: "1" }, options);
await client.connect(connect());
await client.listTools(); // From now on the SDK checks results against their schemas.
const reply = await client.callTool({ name: "aggregate", arguments: { task: "Go" } });
const result = reply.structuredContent;
const transcript = (await client.readResource({ uri: result.uri })).contents[0].text;
const version = client.getNegotiatedProtocolVersion?.();
await client.close();
console.log(JSON.stringify({ version, result, transcript }));
