// Where the lecture is: which slide, and how much of it the class has seen.
import { slidesOf } from "./fitting.js";

export class Steps {
  #notebook;
  #listeners = [];
  reached; // the last cell revealed; a click on an earlier one makes that one active, but hides nothing

  constructor(notebook) {
    this.#notebook = notebook;
    notebook.activeCellChanged.connect(() => this.#follow());
  }

  onChange(listener) {
    this.#listeners.push(listener);
  }

  slideOf(cell) {
    return slidesOf(this.#notebook).find((cells) => cells.includes(cell)) ?? [];
  }

  // The cell that many steps on, or back. Undefined past either end.
  beside(cell, count) {
    const cells = slidesOf(this.#notebook).flat();
    return cells[cells.indexOf(cell) + count];
  }

  move(count) {
    this.goTo(this.beside(this.reached, count) ?? this.reached);
  }

  first() {
    this.goTo(slidesOf(this.#notebook)[0]?.[0]);
  }

  last() {
    this.goTo(slidesOf(this.#notebook).at(-1)?.at(-1));
  }

  goTo(cell) {
    this.reached = cell;
    this.activate(cell);
  }

  activate(cell) {
    if (!cell) return;
    this.takeKeys();
    this.#notebook.deselectAll();
    this.#notebook.activeCellIndex = this.#notebook.widgets.indexOf(cell);
    this.#follow();
  }

  // From an editor or a slider. JupyterLab follows the focus into its command mode.
  takeKeys() {
    const node = this.#notebook.activeCell?.node;
    if (node) HTMLElement.prototype.focus.call(node, { preventScroll: true });
    if (this.#notebook.mode !== "command") this.#notebook.mode = "command";
  }

  #follow() {
    const { activeCell, widgets } = this.#notebook;
    const slide = this.slideOf(activeCell);
    if (slide.indexOf(this.reached) < slide.indexOf(activeCell)) this.reached = activeCell;
    const shown = slide.slice(0, slide.indexOf(this.reached) + 1);
    for (const cell of widgets) cell.toggleClass("deck-shown", shown.includes(cell));
    for (const listener of this.#listeners) listener();
  }
}
