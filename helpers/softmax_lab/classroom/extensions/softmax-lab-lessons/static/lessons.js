// A JupyterLab extension for the course's notebooks, and no others. It is plain JavaScript, with nothing to build.
(() => {
  const name = "softmax-lab-lessons";
  const beside = ((script) => (file) => new URL(file, script).href)(document.currentScript.src);

  async function activate(app) {
    const { offerToCatchUp } = await import(beside("catching-up.js"));
    const { retireDeadWidgets } = await import(beside("dead-widgets.js"));
    const seen = new WeakSet();
    const consider = async () => {
      const panel = app.shell.currentWidget;
      if (!panel?.sessionContext || !panel.content?.widgets || seen.has(panel)) return;
      seen.add(panel);
      await panel.context.ready;
      // A deck runs all its cells as it opens.
      if (!panel.model.getMetadata("softmax_lab") || panel.context.path.endsWith(".slides.ipynb")) return;
      onEachFreshKernel(panel, offerToCatchUp(app, panel), (kernel) => retireDeadWidgets(panel, kernel));
    };
    app.restored.then(() => {
      app.shell.currentChanged.connect(consider);
      consider();
    });
  }

  // When the notebook opens, and after each restart or change of its kernel.
  function onEachFreshKernel(panel, ...actions) {
    let waiting = true;
    const look = () => {
      const kernel = panel.sessionContext.session?.kernel;
      if (!kernel || /starting/.test(kernel.status)) waiting = true;
      else if (waiting && kernel.status === "idle") {
        waiting = false;
        for (const action of actions) action(kernel).catch(console.warn);
      }
    };
    panel.sessionContext.kernelChanged.connect(() => (waiting = true));
    panel.sessionContext.statusChanged.connect(look);
    look();
  }

  // The container that JupyterLab expects of a prebuilt extension.
  const module = { __esModule: true, default: { id: `${name}:plugin`, autoStart: true, activate } };
  (window._JUPYTERLAB ??= {})[name] = { init() {}, get: async () => () => module };
})();
