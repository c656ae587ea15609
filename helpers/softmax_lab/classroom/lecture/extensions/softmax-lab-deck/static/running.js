// Runs cells so that the result stays on the screen, and a check never speaks of an older answer.
import { hasFailed } from "./fitting.js";

const sourceOf = (cell) => cell.model.sharedModel.getSource();
const isCode = (cell) => cell.model.type === "code";
const answers = (cell) => isCode(cell) && sourceOf(cell).match(/^# Exercise: (\w+)/m)?.[1];
const checks = (cell) => isCode(cell) && sourceOf(cell).match(/^check\(\s*["'](\w+)["']/m)?.[1];

export class Runner {
  #panel;
  #steps;
  #stage;
  #queue = Promise.resolve();
  #waiting = []; // the cells that the presenter has started, and that have not finished
  #ran = new WeakMap(); // each cell's source, as it was last sent to run
  #held; // the cell on which Shift+Enter stayed

  constructor(panel, steps, stage) {
    [this.#panel, this.#steps, this.#stage] = [panel, steps, stage];
    panel.content.activeCellChanged.connect(() => (this.#held = undefined));
  }

  // Unlike Run All, this leaves the slide where it is, and goes on past a cell that raises.
  async runAhead() {
    const code = this.#panel.content.widgets.filter(isCode);
    for (const [index, cell] of code.entries()) {
      this.#stage.announce(`running cell ${index + 1} of ${code.length}`);
      await this.#inTurn(() => {
        if (cell.isDisposed) return;
        this.#ran.set(cell, sourceOf(cell));
        const answer = this.#answerTo(cell);
        if (answer && hasFailed(answer)) return cell.model.outputs.clear();
        return this.#execute(cell);
      });
    }
  }

  runActive() {
    const cell = this.#panel.content.activeCell;
    this.#steps.takeKeys();
    if (!isCode(cell)) return;
    const answer = this.#answerTo(cell);
    // In either case the kernel still holds an older answer.
    const first = answer && (this.#isEdited(answer) || hasFailed(answer)) ? answer : cell;
    if (this.#waiting.includes(first) && !this.#isEdited(first)) return;
    this.#run([first, this.#checkOf(first)].filter(Boolean));
  }

  // Stays where moving on would hide the result. Pressed again there, it only moves on.
  runAndMoveOn() {
    const cell = this.#panel.content.activeCell;
    const next = this.#steps.beside(cell, 1);
    if (this.#held === cell && !this.#isEdited(cell)) return this.#steps.activate(next);
    this.runActive();
    const endsSlide = !this.#steps.slideOf(cell).includes(next);
    if (checks(cell) || (isCode(cell) && endsSlide && !this.#checkOf(cell))) this.#held = cell;
    else this.#steps.activate(next);
  }

  // The cell whose output matters most, on a slide that is too tall to show all of them.
  get spotlight() {
    const cell = this.#panel.content.activeCell;
    const check = cell && !hasFailed(cell) && this.#checkOf(cell);
    return check && check.hasClass("deck-shown") ? check : cell;
  }

  #checkOf(cell) {
    return this.#other(cell, answers(cell), checks);
  }

  #answerTo(cell) {
    return this.#other(cell, checks(cell), answers);
  }

  #other(cell, exercise, role) {
    return exercise && this.#panel.content.widgets.find((other) => other !== cell && role(other) === exercise);
  }

  #isEdited(cell) {
    return this.#ran.get(cell) !== sourceOf(cell);
  }

  async #run(cells) {
    for (const cell of cells) {
      this.#ran.set(cell, sourceOf(cell));
      cell.model.outputs.clear();
    }
    this.#waiting.push(...cells);
    this.#stage.setBusy(true);
    await this.#inTurn(async () => {
      for (const cell of cells) {
        await this.#execute(cell);
        if (!cell.isDisposed && hasFailed(cell)) return this.#showFailure(cell, cells);
      }
    });
    for (const cell of cells) this.#waiting.splice(this.#waiting.indexOf(cell), 1);
    this.#stage.setBusy(this.#waiting.length > 0);
  }

  // An answer that does not even run leaves its check empty, so go back to its error.
  #showFailure(cell, cells) {
    if (cell === cells.at(-1)) return;
    const { activeCell, mode } = this.#panel.content;
    if (cells.includes(activeCell) && mode === "command") this.#steps.activate(cell);
  }

  #inTurn(work) {
    this.#queue = this.#queue.then(work).catch((error) => console.warn("A cell could not be run.", error));
    return this.#queue;
  }

  async #execute(cell) {
    await this.#panel.sessionContext.ready;
    // With this tag, the kernel does not drop the next request after an error.
    await cell.constructor.execute(cell, this.#panel.sessionContext, { tags: ["raises-exception"] });
  }
}
