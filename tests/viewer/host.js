// A chat client at its smallest: the official client and AppBridge, around one sandboxed frame.

import { Client, StreamableHTTPClientTransport } from "@modelcontextprotocol/client";
import {
  AppBridge,
  PostMessageTransport,
  getToolUiResourceUri,
} from "@modelcontextprotocol/ext-apps/app-bridge";

const info = { name: "test host", version: "1" };
const capabilities = {
  extensions: { "io.modelcontextprotocol/ui": { mimeTypes: ["text/html;profile=mcp-app"] } },
};
const ALL = { serverTools: {}, serverResources: {}, openLinks: {} };

window.opened = [];

/** Resolves once the view has the call's input. `window.finished` is the call's result. */
window.callTool = async ({ name, args, theme = "light", abilities = ALL, ...quirks }) => {
  const { dropsMeta, dropsId, asksFirst, maxHeight } = quirks;
  const client = (window.client = new Client(info, { capabilities }));
  const connect = () => {
    const transport = new StreamableHTTPClientTransport(new URL("/mcp", location.href));
    const send = transport.send.bind(transport);
    transport.send = (message, options) => {
      if (message.method === "tools/call") window.sent?.(message.id);
      return send(message, options);
    };
    return client.connect(transport);
  };
  window.reconnect = () => client.close().then(connect);
  await connect();
  const tool = (await client.listTools()).tools.find((tool) => tool.name === name);
  const { contents } = await client.readResource({ uri: getToolUiResourceUri(tool) });

  const frame = document.createElement("iframe");
  frame.sandbox = "allow-scripts";
  frame.style = `display: block; width: 100%; border: 0; color-scheme: ${theme}`;
  document.body.replaceChildren(frame);

  const hostContext = {
    theme,
    displayMode: "inline",
    availableDisplayModes: ["inline", "fullscreen"],
    containerDimensions: { maxHeight },
  };
  const bridge = (window.bridge = new AppBridge(client, info, abilities, { hostContext }));
  let mode = "inline";
  bridge.onsizechange = ({ height }) => {
    if (mode === "inline") frame.style.height = `${height}px`;
  };
  bridge.onrequestdisplaymode = async (asked) => {
    mode = asked.mode;
    if (mode === "fullscreen") frame.style.height = "100vh";
    return { mode };
  };
  bridge.onopenlink = async ({ url }) => {
    window.opened.push(url);
    return {};
  };
  const ready = new Promise((resolve) => (bridge.oninitialized = resolve));
  await bridge.connect(new PostMessageTransport(frame.contentWindow, frame.contentWindow));
  frame.srcdoc = contents[0].text;
  await ready;

  await bridge.sendToolInput({ arguments: args });
  const allowed = new Promise((resolve) => (window.allow = resolve));
  if (!asksFirst) window.allow();
  // The client picks the id as it sends the call.
  window.sent = (id) => {
    window.sent = null;
    if (!dropsId) bridge.sendHostContextChange({ toolInfo: { id, tool } });
  };
  window.finished = allowed.then(async () => {
    const result = await client.callTool({ name, arguments: args });
    await bridge.sendToolResult(dropsMeta ? { ...result, _meta: undefined } : result);
    return result;
  });
};
