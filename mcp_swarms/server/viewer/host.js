// The MCP Apps protocol: JSON-RPC with the window that embeds this page.

const PATIENCE_MS = 30_000;

class Host {
  #handlers;
  #pending = new Map();
  #lastId = 0;

  /** `handlers` has a function for each request or notification that the page understands. */
  constructor(handlers) {
    this.#handlers = handlers;
    addEventListener("message", ({ source, data }) => {
      if (source === parent && data?.jsonrpc === "2.0") this.#receive(data);
    });
  }

  notify(method, params = {}) {
    this.#send({ method, params });
  }

  request(method, params, patience = PATIENCE_MS) {
    const id = ++this.#lastId;
    return new Promise((resolve, reject) => {
      const settle = ({ result, error }) => {
        clearTimeout(timer);
        this.#pending.delete(id);
        if (error) reject(new Error(error.message));
        else resolve(result);
      };
      const timer = setTimeout(settle, patience, { error: { message: "No answer came." } });
      this.#pending.set(id, settle);
      this.#send({ id, method, params });
    });
  }

  #receive(message) {
    const { id, method, params } = message;
    if (method === undefined) return this.#pending.get(id)?.(message);
    const known = Object.hasOwn(this.#handlers, method);
    if (known) this.#handlers[method](params ?? {});
    if (id === undefined) return;
    const error = { code: -32601, message: `The viewer does not handle ${method}.` };
    this.#send(known ? { id, result: {} } : { id, error });
  }

  #send(message) {
    // A sandboxed page cannot know its host's origin.
    parent.postMessage({ jsonrpc: "2.0", ...message }, "*");
  }
}
