// Keeps the newest text in view, unless the user is reading something else: the start of what
// is finished, and the end of what is being written.

const MARGIN = 12;
const NEAR_END = 24;

class Scroller {
  #pane;
  #placed = 0; // Where this class last put the pane. Anywhere else, the user did.

  constructor(pane) {
    this.#pane = pane;
    pane.addEventListener("click", () => (this.#placed = NaN));
    // A change of size moves the pane too, before any scroll event says so.
    let wasUntouched = true;
    pane.addEventListener("scroll", () => (wasUntouched = this.#isUntouched()));
    new ResizeObserver(() => {
      if (wasUntouched && !Number.isNaN(this.#placed)) this.#place(this.#newest());
    }).observe(pane);
  }

  /** Calls `change`, and scrolls to suit it. */
  around(change) {
    const pane = this.#pane;
    const { scrollTop, scrollHeight, clientHeight } = pane;
    const isUntouched = this.#isUntouched();
    const isAtEnd = scrollHeight - scrollTop - clientHeight < NEAR_END;
    change();
    const newest = this.#newest();
    if (!newest || !(isUntouched || (isAtEnd && pane.scrollHeight !== scrollHeight))) return;
    if (isUntouched || this.#top(newest) > pane.scrollTop) {
      this.#place(newest);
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

  #isUntouched() {
    return Math.abs(this.#pane.scrollTop - this.#placed) < 2;
  }

  #place(element) {
    const pane = this.#pane;
    const growing = pane.querySelector(".unposted:last-child") ?? pane.querySelector(".writing");
    const end = growing ? this.#top(growing) + growing.offsetHeight + 2 * MARGIN : 0;
    if (element) pane.scrollTop = Math.max(this.#top(element), end - pane.clientHeight);
    this.#placed = pane.scrollTop;
  }

  /** What is not posted yet, the answer, or how to go on. Without those, the last message. */
  #newest() {
    const all = (selector) => [...this.#pane.querySelectorAll(selector)];
    return all(".unposted, .draft, .answer, .last, .next")[0] ?? all(".turn").at(-1);
  }

  #top(element) {
    const offset = element.getBoundingClientRect().top - this.#pane.getBoundingClientRect().top;
    return this.#pane.scrollTop + offset - MARGIN;
  }
}
