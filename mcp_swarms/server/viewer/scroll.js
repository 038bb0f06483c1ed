// Keeps the start of the newest text in view, unless the user is reading something else.

const MARGIN = 12;
const NEAR_END = 24;

class Scroller {
  #pane;
  #placed = 0; // Where this class last put the pane. Anywhere else, the user did.

  constructor(pane) {
    this.#pane = pane;
    pane.addEventListener("click", () => (this.#placed = NaN));
  }

  /** Calls `change`, and scrolls to suit it. */
  around(change) {
    const pane = this.#pane;
    const { scrollTop, scrollHeight, clientHeight } = pane;
    const isUntouched = Math.abs(scrollTop - this.#placed) < 2;
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_END;
    change();
    const newest = this.#newest();
    if (!newest || !(isUntouched || (isAtEnd && pane.scrollHeight !== scrollHeight))) return;
    if (isUntouched || this.#top(newest) > pane.scrollTop) {
      pane.scrollTop = this.#top(newest);
      this.#placed = pane.scrollTop;
    } else if (newest.matches(".writing")) {
      pane.scrollTop = pane.scrollHeight; // They have passed its start, and read as it is written.
    }
  }

  followAgain() {
    this.#pane.scrollTop = this.#pane.scrollHeight;
    this.#placed = this.#pane.scrollTop;
  }

  goTo(element) {
    this.#pane.scrollTop = this.#top(element.closest("section") ?? element);
    this.#pane.focus({ preventScroll: true });
    this.#placed = NaN;
  }

  /** The first draft, the answer or how to go on. Without those, the last thing that was said. */
  #newest() {
    const all = (selector) => [...this.#pane.querySelectorAll(selector)];
    return all(".draft, .answer, .last, .next")[0] ?? all(".turn").at(-1);
  }

  #top(element) {
    const offset = element.getBoundingClientRect().top - this.#pane.getBoundingClientRect().top;
    return this.#pane.scrollTop + offset - MARGIN;
  }
}
