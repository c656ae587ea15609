// A JupyterLab extension that only `softmax-lab slides` loads. It is plain JavaScript, with nothing to build.
(() => {
  const name = "softmax-lab-deck";
  const beside = ((script) => (file) => new URL(file, script).href)(document.currentScript.src);

  async function activate(app) {
    const style = Object.assign(document.createElement("link"), { rel: "stylesheet", href: beside("deck.css") });
    await new Promise((done) => document.head.appendChild(Object.assign(style, { onload: done, onerror: done })));
    const { present } = await import(beside("presenting.js"));
    const presented = new WeakSet();
    const consider = () => {
      const panel = app.shell.currentWidget;
      // Presenting runs every cell, so it is only for the copies that the command made.
      if (!/^[^/]+\.slides\.ipynb$/.test(panel?.context?.path) || !panel.content.widgets) return;
      if (presented.has(panel)) return;
      presented.add(panel);
      present(app, panel);
    };
    app.shell.currentChanged.connect(consider); // at once: the notebook takes keys as soon as it shows
    app.restored.then(consider);
  }

  // The container that JupyterLab expects of a prebuilt extension.
  const module = { __esModule: true, default: { id: `${name}:plugin`, autoStart: true, activate } };
  (window._JUPYTERLAB ??= {})[name] = { init() {}, get: async () => () => module };
})();
