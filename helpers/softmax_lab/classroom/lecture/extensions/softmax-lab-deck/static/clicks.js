// A stray click on a slide changes nothing. deck.css takes JupyterLab's invisible buttons out of its way.
export function handleClicks(app, panel, { stage, steps }) {
  const on = (type, listener) => {
    const whilePresenting = (event) => {
      if (app.shell.currentWidget === panel && stage.isOn && !event.target.closest(".jp-Dialog")) listener(event);
    };
    window.addEventListener(type, whilePresenting, { capture: true, signal: stage.closed });
  };
  on("dblclick", (event) => event.stopPropagation()); // would open prose as Markdown, for the next key to change
  on("contextmenu", (event) => event.stopPropagation()); // JupyterLab's menu cuts and deletes cells
  on("mousedown", ({ target, button }) => {
    // A click beside the code closes its editor, as one on another cell does.
    const isOnSlide = target.closest(".jp-Cell, .jp-Completer, .jp-Tooltip");
    if (!isOnSlide && button === 0 && stage.hasStarted) steps.takeKeys();
  });
  on("click", (event) => {
    const arrow = event.target.closest(".jp-deck-mod-direction-forward, .jp-deck-mod-direction-back");
    if (!arrow) return;
    event.stopPropagation();
    steps.move(arrow.matches(".jp-deck-mod-direction-forward") ? 1 : -1);
  });
}
