// The box for speaking into a run. Its text goes only once the server has taken it.

class InterjectionBox {
  #box;
  #field;
  #button;
  #alert;
  #send;
  #whyNot = "No run is active.";
  #error = "";
  #tried = {}; // The last text that was sent, and its request id.

  /** `send(text, requestId)` throws if the text was not taken. */
  constructor(box, send) {
    this.#box = box;
    [this.#field, this.#button, this.#alert] = box.children;
    this.#send = send;
    // A sandboxed page may not submit a form.
    this.#button.onclick = () => this.#submit();
    this.#field.oninput = () => this.#show();
    this.#field.onkeydown = (event) => {
      if (event.key !== "Enter" || event.shiftKey || event.isComposing) return;
      event.preventDefault();
      this.#submit();
    };
  }

  /** `whyNot` is null while the run can take an interjection. */
  update(whyNot) {
    if (whyNot === this.#whyNot) return;
    this.#whyNot = whyNot;
    this.#error = "";
    this.#show();
  }

  async #submit() {
    const text = this.#field.value;
    if (!text.trim() || this.#whyNot || this.#field.readOnly) return;
    // If only the reply was lost, the same id keeps the text from being posted twice.
    if (this.#tried.text !== text) {
      this.#tried = { text, id: crypto.getRandomValues(new Uint32Array(3)).join("-") };
    }
    this.#field.readOnly = true;
    this.#error = "";
    this.#show();
    try {
      await this.#send(text, this.#tried.id);
      this.#field.value = "";
      this.#tried = {};
    } catch (error) {
      this.#error = `Could not send it. ${error.message}`;
    }
    this.#field.readOnly = false;
    this.#show();
  }

  #show() {
    const isSending = this.#field.readOnly;
    const late = this.#whyNot && `${this.#whyNot} Your text is kept here, to copy into the chat.`;
    this.#box.hidden = Boolean(this.#whyNot) && !this.#field.value;
    this.#alert.textContent = isSending ? "" : this.#error || late || "";
    this.#button.textContent = isSending ? "Sending…" : "Send";
    this.#button.ariaDisabled = isSending || this.#whyNot ? "true" : null;
  }
}
