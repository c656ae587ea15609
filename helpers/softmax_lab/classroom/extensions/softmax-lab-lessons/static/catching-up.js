// A new kernel has none of a lesson's names. Says so above the notebook, with the one step that brings them back.
const WELCOME = "Your work is here, but Python starts with no variables. Click the cell where you want to go on, then:";
const MISSING = "Python misses a name, because earlier cells have not run yet. Click the cell where you want to go on, then:";
const STYLE = `display:flex;align-items:center;gap:12px;box-sizing:border-box;padding:4px 12px;overflow:hidden;
  font-size:var(--jp-ui-font-size1);color:var(--jp-ui-font-color0);background:var(--jp-layout-color2)`;
const HEIGHT = "48px";

export function offerToCatchUp(app, panel) {
  const notebook = panel.content;
  const ran = new WeakSet();
  const banner = makeBanner(panel, () => app.commands.execute("notebook:run-all-above"));
  const isCode = (cell) => cell.model.type === "code" && cell.model.sharedModel.getSource().trim();
  const isCaughtUp = (cell) =>
    notebook.widgets.slice(0, notebook.widgets.indexOf(cell)).filter(isCode).every((each) => ran.has(each.model));

  panel.sessionContext.iopubMessage.connect((_, { header, parent_header, content }) => {
    const cell = notebook.widgets.find((each) => each.outputArea?.future?.msg.header.msg_id === parent_header.msg_id);
    if (!cell) return;
    if (header.msg_type === "execute_input") {
      ran.add(cell.model);
      if (isCaughtUp(cell)) banner.hide();
    } else if (header.msg_type === "error" && content.ename === "NameError" && !isCaughtUp(cell)) {
      banner.show(MISSING);
    }
  });

  return async (kernel) => {
    const request = { code: "", silent: true, user_expressions: { ready: "check" } };
    const { user_expressions } = (await kernel.requestExecute(request).done).content;
    if (user_expressions?.ready?.status !== "error") return;
    for (const cell of notebook.widgets) ran.delete(cell.model);
    const code = notebook.widgets.filter(isCode);
    const isRunning = code.some((cell) => cell.model.executionState === "running");
    if (!isRunning && code.some((cell) => cell.model.executionCount)) banner.show(WELCOME);
  };
}

function makeBanner(panel, runAbove) {
  // Lumino's Widget, which a script without a bundler cannot import.
  let Widget = panel.contentHeader.constructor;
  while (Object.getPrototypeOf(Widget).prototype) Widget = Object.getPrototypeOf(Widget);
  const widget = new Widget();
  widget.addClass("softmax-lab-catch-up");
  widget.node.role = "status";
  widget.node.style.cssText = `${STYLE};min-height:${HEIGHT}`;
  const text = widget.node.appendChild(document.createElement("span"));
  const button = (label, onclick) => {
    const properties = { textContent: label, className: "jp-Button jp-mod-styled jp-mod-accept", onclick };
    const made = widget.node.appendChild(Object.assign(document.createElement("button"), properties));
    made.style.cssText = "flex:none;cursor:pointer";
    return made;
  };
  const hide = () => (widget.parent = null);
  button("Run All Above Selected Cell", () => {
    runAbove();
    panel.content.activate();
  });
  button("Close", hide).classList.replace("jp-mod-accept", "jp-mod-reject");
  return {
    hide,
    show(message) {
      text.textContent = message;
      panel.contentHeader.addWidget(widget);
    },
  };
}
