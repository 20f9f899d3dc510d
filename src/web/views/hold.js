// Keeps the rows of a live list where the reader is using them.

/** @template T */
export class HeldRows {
  /** @type {Map<string, T>} */
  #shown = new Map();
  #view = "";
  #selector;
  #keyOf;
  /** Whether the last rows were held in place, and so may be out of order. */
  isHeld = false;

  /** @param {string} selector Matches each row, whose `data-key` is its key. @param {(item: T) => string} keyOf */
  constructor(selector, keyOf) {
    this.#selector = selector;
    this.#keyOf = keyOf;
  }

  /**
   * The rows to show. Under the pointer none moves or leaves, and new ones come last. A row with the focus never leaves.
   * @param {T[]} wanted
   * @param {string} view Nothing is held when this changes.
   * @returns {{item: T, hasLeft: boolean}[]}
   */
  arrange(wanted, view) {
    const before = view === this.#view ? this.#shown : new Map();
    const fresh = new Map(wanted.map((item) => [this.#keyOf(item), item]));
    const canHover = matchMedia("(hover: hover), (pointer: none)").matches;
    this.isHeld = before.size > 0 && canHover && document.querySelector(`${this.#selector}:hover`) !== null;
    const focused = document.activeElement?.closest(this.#selector)?.getAttribute("data-key") ?? "";
    const rows = [...(this.isHeld ? new Map([...before, ...fresh]) : fresh)];
    if (!this.isHeld && before.has(focused) && !fresh.has(focused))
      rows.splice([...before.keys()].indexOf(focused), 0, [focused, before.get(focused)]);
    this.#shown = new Map(rows);
    this.#view = view;
    return rows.map(([key, item]) => ({ item, hasLeft: !fresh.has(key) }));
  }
}
