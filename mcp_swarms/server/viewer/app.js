// Follows one tool call's run. The server sends finished HTML, which this puts in place.

const POLL_MS = 600;
const MOST_FAILURES = 5;
const INLINE_HEIGHT = 680;

const byId = (id) => document.getElementById(id);
const root = document.documentElement;
const scroller = byId("scroller");
const textOf = (result) => result.content?.find((part) => part.type === "text")?.text ?? "";

let abilities = {};
let context = {};
let feed = null; // Where the run is read from.
let view = null; // What was last read.
let resultText = "";
let round = 0; // Each `follow` ends the one before it.
const shown = new Map(); // The HTML in place, by element id.

const host = new Host({
  ping() {},
  "ui/resource-teardown": () => round++,
  "ui/notifications/host-context-changed": adapt,

  "ui/notifications/tool-input"({ arguments: given = {} }) {
    if (feed) return;
    byId("title").textContent = String(given.task ?? given.message ?? "MCP Swarms").slice(0, 200);
    showStatus("running", "Starting");
    if (abilities.serverResources) follow(`swarm://viewer/calls/${fingerprint(given)}`);
  },

  "ui/notifications/tool-result"(result) {
    resultText = textOf(result);
    const uri = feedOf(result);
    if (uri && abilities.serverResources) {
      if (uri !== feed) reset();
      follow(uri);
    } else if (view) {
      // The host gave up on the call, but the run goes on.
      if (result.isError) complain(resultText);
    } else {
      reset();
      if (!result.isError) showStatus("", result.structuredContent?.status ?? "Returned");
      else showStatus("failed", uri ? "Failed" : "Refused");
      if (result.isError && !uri) complain(resultText);
      else showResultText();
    }
  },

  "ui/notifications/tool-cancelled"() {
    // The run may outlive its call, so one that has been found is still followed.
    if (view) return;
    reset();
    showStatus("cancelled", "Cancelled");
  },
});

// Reading the run

async function follow(uri = feed) {
  const mine = ++round;
  feed = uri;
  for (let failures = 0, misses = 0; mine === round && failures < MOST_FAILURES; ) {
    try {
      // The last message is read again, as it may have become the answer.
      const from = view?.messages.at(-1)?.index ?? 0;
      const { contents } = await host.request("resources/read", { uri: `${feed}?from=${from}` });
      if (mine !== round) return;
      if (failures || !byId("refresh").hidden) complain("");
      failures = 0;
      const next = JSON.parse(contents[0].text);
      if (next) show(next);
      else misses++; // The call has not arrived: the user may have yet to allow it.
      if (next && next.status !== "running") return;
    } catch (error) {
      if (mine !== round) return;
      failures++;
      complain(`Cannot read the run from the server. ${error.message}`);
      byId("refresh").hidden = false;
      if (!view) showResultText();
    }
    const slowness = view ? 2 ** failures : Math.min(2 ** failures + misses / 10, 8);
    await new Promise((wake) => setTimeout(wake, POLL_MS * slowness));
  }
}

function feedOf(result) {
  const named = result._meta?.["mcp-swarms/feed"];
  const id = result.structuredContent?.conversation_id;
  if (named || !id) return named;
  // A host may drop `_meta`. The conversation's latest run is then the best guess.
  return view?.conversationId === id ? feed : `swarm://viewer/runs/${id}`;
}

/** Must agree with feed.py: the sum of the CRC-32 of every string in `value`. */
function fingerprint(value) {
  if (typeof value !== "string") {
    return Object.values(value ?? {}).reduce((sum, part) => sum + fingerprint(part), 0);
  }
  let crc = -1;
  for (const byte of new TextEncoder().encode(value)) {
    crc ^= byte;
    for (let bit = 0; bit < 8; bit++) crc = (crc >>> 1) ^ (crc & 1 ? 0xedb88320 : 0);
  }
  return ~crc >>> 0;
}

// Showing it

function show(next) {
  const isAtEnd = scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 40;
  const isLive = view?.status === "running" || next.status === "running";
  view = next;
  feed = next.uri;
  for (const [id, html] of Object.entries(next.slots)) {
    if (isNew(id, html)) byId(id).innerHTML = html;
  }
  for (const { index, html } of next.messages) {
    const id = `message-${index}`;
    if (!isNew(id, html)) continue;
    if (byId(id)) byId(id).outerHTML = html;
    else byId("messages").insertAdjacentHTML("beforeend", html);
  }
  offer("stop", next.status === "running" && abilities.serverTools);
  // Any other run can be resumed, which this page is not told of.
  offer("refresh", !["running", "completed"].includes(next.status));
  if (!isAtEnd) return; // Whoever has scrolled back is reading.
  const answer = scroller.querySelector(".answer");
  if (answer) scroller.scrollTop = answer.offsetTop - 12;
  else if (isLive || next.status !== "completed") scroller.scrollTop = scroller.scrollHeight;
}

/** What has not changed is left alone, so that focus and selections survive a poll. */
function isNew(id, html) {
  return shown.get(id) !== html && shown.set(id, html);
}

function offer(id, isOffered) {
  if (!isOffered && document.activeElement === byId(id)) scroller.focus();
  byId(id).hidden = !isOffered;
}

function reset() {
  round++;
  feed = view = null;
  shown.clear();
  for (const id of ["spent", "cast", "messages", "outcome"]) byId(id).replaceChildren();
  for (const id of ["stop", "refresh"]) offer(id, false);
  complain("");
}

function fill(id, tagName, properties) {
  shown.delete(id);
  byId(id).replaceChildren(Object.assign(document.createElement(tagName), properties));
}

function showStatus(kind, textContent) {
  fill("status", "span", { className: `status ${kind}`, textContent });
}

function showResultText() {
  if (resultText) fill("outcome", "pre", { textContent: resultText });
}

function complain(text) {
  Object.assign(byId("problem"), { textContent: text, hidden: !text });
}

function adapt(changes) {
  context = { ...context, ...changes };
  const { theme, styles, displayMode, availableDisplayModes, containerDimensions } = context;
  const isFull = displayMode === "fullscreen";
  root.style.colorScheme = theme ?? "";
  for (const [name, value] of Object.entries(styles?.variables ?? {})) {
    root.style.setProperty(name, value ?? "");
  }
  const tallest = Math.min(containerDimensions?.maxHeight ?? Infinity, INLINE_HEIGHT);
  root.style.setProperty("--tallest", `${tallest}px`);
  root.classList.toggle("fixed", isFull || containerDimensions?.height !== undefined);
  offer("expand", availableDisplayModes?.includes("fullscreen"));
  byId("expand").textContent = isFull ? "Collapse" : "Expand";
}

// What the user can do

async function attempt(what, method, params) {
  complain("");
  try {
    const result = await host.request(method, params);
    if (result.isError) throw new Error(textOf(result) || "The client declined.");
    return result;
  } catch (error) {
    complain(`Could not ${what}. ${error.message}`);
  }
}

byId("stop").onclick = async ({ target }) => {
  if (target.ariaDisabled) return;
  // `disabled` would take the keyboard's focus away.
  Object.assign(target, { ariaDisabled: "true", textContent: "Stopping…" });
  const call = { name: "cancel_run", arguments: { conversation_id: view.conversationId } };
  if (await attempt("stop the run", "tools/call", call)) follow();
  Object.assign(target, { ariaDisabled: null, textContent: "Stop" });
};

byId("refresh").onclick = () => follow();

byId("expand").onclick = async () => {
  const mode = context.displayMode === "fullscreen" ? "inline" : "fullscreen";
  const granted = await attempt("resize the view", "ui/request-display-mode", { mode });
  if (granted) adapt({ displayMode: granted.mode });
};

scroller.onclick = (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault(); // The host decides whether, and where, a link opens.
  attempt(`open ${link.href}`, "ui/open-link", { url: link.href });
};

// Starting

const greeting = await attempt("reach the client", "ui/initialize", {
  protocolVersion: "2026-01-26",
  appInfo: { name: "mcp-swarms viewer", version: "1" },
  appCapabilities: { availableDisplayModes: ["inline", "fullscreen"] },
});
if (greeting) {
  abilities = greeting.hostCapabilities ?? {};
  adapt(greeting.hostContext);
  host.notify("ui/notifications/initialized");
  new ResizeObserver(() => {
    const height = Math.ceil(document.body.getBoundingClientRect().height);
    host.notify("ui/notifications/size-changed", { height });
  }).observe(document.body);
}
