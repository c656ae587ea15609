// Starts the slideshow, and runs the cells ahead so that no slide waits for an import or a compiler.
import { handleClicks } from "./clicks.js";
import { fit, hasBreaks, paginate, scrollTo } from "./fitting.js";
import { protectFocus } from "./focus.js";
import { handleKeys } from "./keys.js";
import { keepEdits, keepPlace, slot } from "./memory.js";
import { Runner } from "./running.js";
import { Stage } from "./stage.js";
import { Steps } from "./steps.js";

export async function present(app, panel) {
  const notebook = panel.content;
  const stage = new Stage(app, panel);
  const steps = new Steps(notebook);
  const runner = new Runner(panel, steps, stage);
  handleKeys(app, panel, { stage, steps, runner });
  handleClicks(app, panel, { stage, steps });

  await Promise.all([app.restored, panel.context.ready]);
  await Promise.all(notebook.widgets.map((cell) => cell.ready));
  protectFocus(notebook);
  keepEdits(app, panel, stage);
  await stage.start();
  await keepPlace(app, panel, steps);
  steps.onChange(() => stage.report());
  keepFitted(notebook, stage, steps, runner);
  stage.hasStarted = true;

  const wasPaginated = hasBreaks(notebook);
  if (!wasPaginated) await paginate(notebook);
  await panel.sessionContext.ready;
  await runner.runAhead();
  // A reload finds the same kernel. That is the same lecture, whose slides keep their numbers.
  const lecture = slot("sessionStorage", panel, "kernel");
  const kernel = panel.sessionContext.session?.kernel?.id;
  if (lecture.read() !== kernel) {
    await paginate(notebook, { exceptFailed: wasPaginated });
    await panel.context.save().catch(console.warn);
    lecture.write(kernel);
  }
  stage.announce("");
}

// An edit, a longer output or an unfolded answer shrinks its slide. The breaks stay where they are.
function keepFitted(notebook, stage, steps, runner) {
  let frame = 0;
  const refit = () => {
    cancelAnimationFrame(frame);
    frame = requestAnimationFrame(() => {
      if (notebook.isDisposed || !stage.isOn) return;
      fit(notebook);
      if (notebook.mode === "command") scrollTo(runner.spotlight); // an editor follows its cursor
    });
  };
  new ResizeObserver(refit).observe(notebook.viewportNode);
  steps.onChange(refit);
  notebook.stateChanged.connect(refit);
  window.addEventListener("resize", refit, { signal: stage.closed });
}
