// Follows one tool call's run. The server sends finished HTML, which this puts in place.

const POLL_MS = { running: 400, resumable: 2_000, slowest: 5_000, unseen: 30_000 };
const READ_PATIENCE_MS = 10_000;
const INLINE_HEIGHT = 680;
const PAGE_ID = crypto.getRandomValues(new Uint32Array(3)).join("-");

const byId = (id) => document.getElementById(id);
const root = document.documentElement;
const scroller = new Scroller(byId("scroller"));
const box = new InterjectionBox(byId("interject"), interject);
const textOf = (result) => result.content?.find((part) => part.type === "text")?.text ?? "";

let abilities = {};
let context = {};
let feed = null; // Where the run is read from.
let view = null; // What was last read.
let isFirstRun = false; // Whether the call begins a conversation.
let resultText = "";
let round = 0; // Each `follow` ends the one before it.
let isLost = false; // Whether the last read failed.
let isOnScreen = true;
let wake = () => {}; // Ends the wait for the next read.
const shown = new Map(); // The HTML in place, by element id.

const host = new Host({
  ping() {},
  "ui/resource-teardown": () => round++,
  "ui/notifications/host-context-changed": adapt,

  "ui/notifications/tool-input"({ arguments: given = {} }) {
    if (feed) return;
    isFirstRun = !given.conversation_id;
    const title = given.task ?? given.message ?? given.focus ?? "MCP Swarms";
    byId("title").textContent = String(title).slice(0, 200);
    showStatus("running", "Starting");
    if (!abilities.serverResources || given.dry_run === true) return;
    follow(`swarm://viewer/calls/${fingerprint(given)}`);
  },

  "ui/notifications/tool-result"(result) {
    resultText = textOf(result);
    const uri = feedOf(result);
    if (result.structuredContent?.estimate) {
      reset();
      showStatus("", "Dry run");
      byId("outcome").replaceChildren(...estimateSections(result.structuredContent));
    } else if (uri && abilities.serverResources) {
      if (uri !== feed && uri !== view?.uri) reset();
      follow(uri);
    } else if (view) {
      // The host gave up on the call, but the run goes on.
      if (result.isError && view.status === "running") complain(resultText);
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
  // A miss is a read that failed, or found no run: the user may have yet to allow the call.
  for (let misses = 0; mine === round; await pause(misses)) {
    try {
      let next = await read(view?.messages.at(-1)?.index ?? 0);
      // How a run ended changes how its messages are shown.
      const isChanged = view && next && (next.status !== view.status || next.uri !== view.uri);
      if (isChanged) next = await read(0);
      if (mine !== round) return;
      if (isChanged) complain(""); // It was about the run as it was before.
      setLost(null);
      misses = next ? 0 : misses + 1;
      if (next) show(next);
      if (next?.isFinal) return;
    } catch (error) {
      if (mine !== round) return;
      misses += 5;
      setLost(error);
    }
  }
}

async function read(from, uri = feed) {
  const id = context.toolInfo?.id ?? null;
  const request = id === null ? "" : `&request=${encodeURIComponent(id)}`;
  const asked = { uri: `${uri}?from=${from}&page=${PAGE_ID}${request}` };
  const { contents } = await host.request("resources/read", asked, READ_PATIENCE_MS);
  const found = JSON.parse(contents[0].text);
  if (found || !view) return found;
  // Only the server process that took the call knows of it, but any can read the run.
  return { ...(await read(from, view.uri)), isOwn: false };
}

function pause(misses) {
  const usual = !view || view.status === "running" ? POLL_MS.running : POLL_MS.resumable;
  // Reads make the server stream, and a long chat has many old viewers.
  const isUnseen = (view || isLost) && (document.hidden || !isOnScreen);
  const wait = isUnseen ? POLL_MS.unseen : Math.min(usual * (1 + misses / 5), POLL_MS.slowest);
  return new Promise((resolve) => setTimeout((wake = resolve), wait));
}

/** Without the server, nobody knows whether the run goes on. */
function setLost(error) {
  if (!error && !isLost) return;
  isLost = Boolean(error);
  root.classList.toggle("lost", isLost);
  offer("refresh", isLost);
  complain(error ? `Cannot read the run from the server. Trying again. ${error.message}` : "");
  if (isLost && !view) showResultText();
  if (isLost && (!view || view.status === "running")) showStatus("interrupted", "No connection");
  if (!isLost && !view) showStatus("running", "Starting");
}

function feedOf(result) {
  const named = result._meta?.["mcp-swarms/feed"];
  const id = result.structuredContent?.conversation_id;
  if (named || !id) return named;
  // A host may drop `_meta`. For a follow-up, the conversation's latest run is then a guess.
  if (isFirstRun) return `swarm://viewer/runs/${id}/1`;
  return view?.conversationId === id ? feed : `swarm://viewer/runs/${id}`;
}

/** Must agree with calls.py: the sum of the CRC-32 of every string in `value`. */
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
  if (view && view.uri !== next.uri) clear();
  view = next;
  if (next.isOwn) feed = next.uri; // A guess is asked for again, as a better one may come.
  scroller.around(() => {
    for (const [id, html] of Object.entries(next.slots)) {
      if (isNew(id, html)) byId(id).innerHTML = html;
    }
    for (const { index, html } of next.messages) {
      const id = `message-${index}`;
      if (isNew(id, html)) put(html, byId(id), byId("messages"));
    }
    showPending(next.pending);
    const isRunning = next.status === "running";
    offer("guess", isRunning && !next.isOwn);
    offer("stop", isRunning && next.isOwn && abilities.serverTools);
    if (next.isOwn && abilities.serverTools) box.update(next.whyNotInterject);
  });
}

function showPending(items) {
  const list = byId("pending");
  while (list.children.length > items.length) list.lastChild.remove();
  items.forEach((html, at) => {
    if (isNew(`pending-${at}`, html) || !list.children[at]) put(html, list.children[at], list);
  });
}

function put(html, old, list) {
  if (old) old.outerHTML = html;
  else list.insertAdjacentHTML("beforeend", html);
}

/** What has not changed is left alone, so that focus and selections survive a poll. */
function isNew(id, html) {
  return shown.get(id) !== html && shown.set(id, html);
}

function offer(id, isOffered) {
  if (!isOffered && document.activeElement === byId(id)) byId("scroller").focus();
  byId(id).hidden = !isOffered;
}

function reset() {
  round++;
  feed = view = null;
  clear();
  setLost(null);
  complain("");
}

function clear() {
  shown.clear();
  for (const id of ["spent", "cast", "messages", "pending", "outcome"]) byId(id).replaceChildren();
  offer("stop", false);
  offer("guess", false);
  box.update("No run is active.");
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

/** The tools act on a conversation's latest run, which may be another since the last read. */
async function readAgain() {
  const now = await read(view.messages.at(-1)?.index ?? 0);
  wake();
  return now;
}

byId("stop").onclick = async ({ target }) => {
  if (target.ariaDisabled) return;
  // `disabled` would take the keyboard's focus away.
  Object.assign(target, { ariaDisabled: "true", textContent: "Stopping…" });
  const call = { name: "cancel_run", arguments: { conversation_id: view.conversationId } };
  try {
    const isRunning = (await readAgain()).status === "running";
    if (isRunning && (await attempt("stop the run", "tools/call", call))) follow();
  } catch (error) {
    complain(`Could not stop the run. ${error.message}`);
  }
  Object.assign(target, { ariaDisabled: null, textContent: "Stop" });
};

async function interject(message, request_id) {
  if ((await readAgain()).isFinal) throw new Error("This run has ended.");
  const given = { conversation_id: view.conversationId, message, interject: true, request_id };
  const result = await host.request("tools/call", { name: "send_message", arguments: given });
  // An error with a result means that the message was taken, and that the run then failed.
  if (result.isError && !result.structuredContent) {
    throw new Error(textOf(result) || "The client declined.");
  }
  scroller.followAgain();
  wake();
}

byId("refresh").onclick = () => follow();

byId("expand").onclick = async () => {
  const mode = context.displayMode === "fullscreen" ? "inline" : "fullscreen";
  const granted = await attempt("resize the view", "ui/request-display-mode", { mode });
  if (granted) adapt({ displayMode: granted.mode });
};

document.body.onclick = (event) => {
  const link = event.target.closest("a");
  if (!link) return;
  event.preventDefault(); // The host decides whether, and where, a link opens.
  const url = link.getAttribute("href");
  if (url.startsWith("#")) scroller.goTo(byId(url.slice(1)));
  else attempt(`open ${url}`, "ui/open-link", { url });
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
  new IntersectionObserver((changes) => {
    isOnScreen = changes.at(-1).isIntersecting;
    wake();
  }).observe(document.body);
  document.addEventListener("visibilitychange", () => wake());
}
