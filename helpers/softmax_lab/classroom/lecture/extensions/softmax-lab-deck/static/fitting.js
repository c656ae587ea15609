// Breaks slides where the measured cells stop fitting, and scales each slide to the screen.
const STAGE = { width: 1280, height: 720 };
const ROOM = 676; // of the stage's height, inside its margins
const SNUG = 0.88; // a slide shrinks this far to keep its cells together
const SMALL = 0.8; // a slide that has grown shrinks this far, and then scrolls
const SMALLEST = 0.7; // one cell alone shrinks this far; any smaller is unreadable
const OUR_BREAK = "softmax_lab_break"; // marks a break that the next pagination may move
const GOOD_BREAK = "softmax_lab_good_break"; // marks where the lesson's author would break

const typeOf = (cell) => cell.model.getMetadata("slideshow")?.slide_type;
const sum = (numbers) => numbers.reduce((a, b) => a + b, 0);
const heightOf = (cell) => sum([...cell.node.children].map((child) => child.offsetHeight));

function groups(notebook, starts) {
  const found = [];
  for (const cell of notebook.widgets.filter((cell) => !["skip", "notes"].includes(typeOf(cell)))) {
    if (!found.length || starts(cell)) found.push([]);
    found.at(-1).push(cell);
  }
  return found;
}

const startsSlide = (cell) => ["slide", "subslide"].includes(typeOf(cell));
export const slidesOf = (notebook) => groups(notebook, startsSlide);
export const hasBreaks = (notebook) => notebook.widgets.some((cell) => cell.model.getMetadata(OUR_BREAK));

export function hasFailed({ model: { outputs } }) {
  return Array.from({ length: outputs?.length ?? 0 }, (_, index) => outputs.get(index).type).includes("error");
}

// Prose leads into the code below it, so the best place for a break is just above prose.
function breakCost(above, below) {
  if (below.model.getMetadata(GOOD_BREAK)) return -0.5;
  if (below.model.type !== "code") return above.model.type === "code" ? 0 : 0.15;
  return above.model.type === "code" ? 0.25 : 0.6;
}

// The cells that start a slide: few slides, evenly filled, and shrunk as little as may be.
function bestBreaks(cells) {
  const heights = cells.map(heightOf);
  const best = [{ cost: 0, starts: [] }];
  for (let end = 1; end <= cells.length; end++) {
    best[end] = { cost: Infinity };
    for (let start = end - 1; start >= 0; start--) {
      const fill = sum(heights.slice(start, end)) / ROOM;
      if (fill > 1 / SNUG && start < end - 1) break;
      const misfit = fill > 1 ? 8 * (fill - 1) : (1 - fill) ** 2;
      const cost = best[start].cost + 1 + misfit + (start && breakCost(cells[start - 1], cells[start]));
      if (cost < best[end].cost) best[end] = { cost, starts: [...best[start].starts, cells[start]] };
    }
  }
  return best.at(-1).starts;
}

// Widgets, pictures and formulas arrive after their cell has finished.
async function settled(notebook) {
  let before, now;
  for (let tries = 0; tries < 20 && (now === undefined || now !== before); tries++) {
    await new Promise((done) => setTimeout(done, 500));
    [before, now] = [now, notebook.widgets.map(heightOf).join()];
  }
}

// A mistake made for the class will be mended, so its long report need not move any break.
export async function paginate(notebook, { exceptFailed = false } = {}) {
  await settled(notebook);
  const isOurs = (cell) => startsSlide(cell) && cell.model.getMetadata(OUR_BREAK);
  for (const section of groups(notebook, (cell) => startsSlide(cell) && !isOurs(cell))) {
    if (exceptFailed && section.some(hasFailed)) continue;
    const starts = bestBreaks(section);
    for (const cell of section.slice(1).filter((cell) => starts.includes(cell) !== startsSlide(cell))) {
      const breaks = starts.includes(cell);
      cell.model.setMetadata("slideshow", { slide_type: breaks ? "slide" : "fragment" });
      cell.model.setMetadata(OUR_BREAK, breaks || undefined);
    }
  }
  notebook.activeCellChanged.emit(notebook.activeCell); // has the slideshow look at the breaks again
}

export function fit(notebook) {
  const screen = Math.min(innerWidth / STAGE.width, innerHeight / STAGE.height);
  const cells = slidesOf(notebook).find((cells) => cells.includes(notebook.activeCell)) ?? [];
  const heights = cells.map(heightOf);
  const least = Math.max(SMALLEST, Math.min(SMALL, ROOM / Math.max(...heights)));
  const shrink = Math.max(least, Math.min(1, ROOM / sum(heights)));
  // Heights round differently at each zoom, so following every small change would make the slide tremble.
  const { style } = document.body;
  const [zoom, current] = [screen * shrink, Number(style.getPropertyValue("--deck-zoom"))];
  if (Math.abs(zoom - current) > 0.01) style.setProperty("--deck-zoom", zoom);
}

// On a slide that scrolls: as much of the cell as fits, and its output before its code.
export function scrollTo(cell) {
  cell?.node.scrollIntoView({ block: "nearest" });
  if (cell?.model.outputs?.length) cell.outputArea.node.scrollIntoView({ block: "nearest" });
}
