// What the class sees around the slide: the slideshow being on or off, the corner's status, a blank screen.
import { slidesOf } from "./fitting.js";

const addToPage = (id) => document.body.appendChild(Object.assign(document.createElement("div"), { id }));

export class Stage {
  #app;
  #panel;
  #status = addToPage("deck-status");
  #curtain = addToPage("deck-blank");
  #doing = "starting";
  hasStarted = false;
  closed; // aborts when the deck's tab is closed

  constructor(app, panel) {
    [this.#app, this.#panel] = [app, panel];
    const closing = new AbortController();
    this.closed = closing.signal;
    this.blank(false);
    this.#curtain.onclick = () => this.blank(false);
    const report = () => this.report();
    app.shell.currentChanged.connect(report);
    panel.disposed.connect(() => {
      closing.abort();
      app.shell.currentChanged.disconnect(report);
      this.#status.remove();
      this.#curtain.remove();
    });
    report();
  }

  // Also while the deck loads, when a key would otherwise reach the bare notebook.
  get isOn() {
    return !this.hasStarted || document.body.dataset.jpDeckMode === "presenting";
  }

  get isBlank() {
    return !this.#curtain.hidden;
  }

  start() {
    return this.#app.commands.execute("deck:start");
  }

  stop() {
    return this.#app.commands.execute("deck:stop");
  }

  blank(isBlank) {
    this.#curtain.hidden = !isBlank;
  }

  async fillScreen() {
    try {
      await document.documentElement.requestFullscreen();
      await navigator.keyboard?.lock(["Escape"]); // or closing an editor would end the full screen too
    } catch (error) {
      console.warn("The browser refused the full screen.", error);
    }
  }

  setBusy(isBusy) {
    this.#status.dataset.busy = isBusy;
  }

  // In place of the slide's number, until it is called with "".
  announce(doing) {
    this.#doing = doing;
    this.report();
  }

  report() {
    const notebook = this.#panel.content;
    const slides = slidesOf(notebook);
    const place = slides.findIndex((cells) => cells.includes(notebook.activeCell)) + 1;
    this.#status.textContent = this.#doing || `${place} / ${slides.length}`;
    this.#status.dataset.ready = !this.#doing;
    this.#status.hidden = this.#app.shell.currentWidget !== this.#panel;
  }
}
