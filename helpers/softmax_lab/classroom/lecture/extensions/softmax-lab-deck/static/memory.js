// Keeps the edits and the place. The server has them a moment later; the browser's storage has them at once, for a
// reload that comes within that moment.
const SAVE_DELAY_MS = 700;
const WORKSPACE = "deck-place"; // JupyterLab keeps it in the deck's own state folder

const sourcesOf = (notebook) =>
  Object.fromEntries(notebook.widgets.map(({ model }) => [model.id, model.sharedModel.getSource()]));

// One JSON value, for this copy of this deck alone. Storage can be full or switched off.
export function slot(storage, panel, purpose) {
  const key = `softmax-lab:${purpose}:${copyOf(panel)}`;
  return {
    read() {
      try {
        return JSON.parse(window[storage].getItem(key));
      } catch {
        return null;
      }
    },
    write(value) {
      try {
        if (value) window[storage].setItem(key, JSON.stringify(value));
        else window[storage].removeItem(key);
        return true;
      } catch {
        return false;
      }
    },
  };
}

function copyOf(panel) {
  const { serverRoot } = JSON.parse(document.getElementById("jupyter-config-data").textContent);
  return [serverRoot, panel.context.path, panel.model.getMetadata("softmax_lab")?.copy].join("/");
}

export function keepEdits(app, panel, stage) {
  const { content: notebook, context } = panel;
  const unsaved = slot("localStorage", panel, "edits");
  let saved = sourcesOf(notebook);
  let sent = saved;
  let isKept = true;
  let timer;

  // Two saves at once would make JupyterLab ask about a file that changed on disk.
  const saveNow = context.save.bind(context);
  let saving = Promise.resolve();
  context.save = () => (saving = saving.then(saveNow, saveNow));

  const note = () => {
    const edits = Object.entries(sourcesOf(notebook))
      .filter(([id, source]) => source !== saved[id] || source !== sent[id])
      .map(([id, source]) => ({ id, source, replaces: [saved[id], sent[id]] }));
    isKept = unsaved.write(edits.length ? edits : null);
  };
  context.saveState.connect((_, state) => {
    if (state === "started") sent = sourcesOf(notebook);
    if (state === "completed") saved = sent;
    note();
  });
  const earlier = unsaved.read() ?? [];
  let seen = JSON.stringify(saved);
  panel.model.contentChanged.connect(() => {
    const now = JSON.stringify(sourcesOf(notebook));
    if (now === seen) return; // only an output has changed
    seen = now;
    note();
    clearTimeout(timer);
    timer = setTimeout(() => panel.isDisposed || context.save().catch(console.warn), SAVE_DELAY_MS);
  });
  for (const { id, source, replaces } of earlier) {
    const cell = notebook.widgets.find(({ model }) => model.id === id);
    // Otherwise the file has been edited elsewhere since, and is the newer.
    if (cell && replaces.includes(saved[id])) cell.model.sharedModel.setSource(source);
  }
  note();

  // Nothing would be lost, so take back JupyterLab's request that the browser ask first.
  const leaveQuietly = (event) => {
    const othersAreSaved = [...app.shell.widgets("main")].every((tab) => tab === panel || !tab.context?.model.dirty);
    if (stage.isOn && isKept && othersAreSaved) event.returnValue = "";
  };
  window.addEventListener("beforeunload", leaveQuietly, { signal: stage.closed });
}

export async function keepPlace(app, panel, steps) {
  const { workspaces } = app.serviceManager;
  const inTab = slot("sessionStorage", panel, "place");
  const copy = copyOf(panel);
  const onServer = async () => (await workspaces.fetch(WORKSPACE).catch(() => null))?.data[copy];
  const place = inTab.read() ?? (await onServer());
  const find = (id) => panel.content.widgets.find((cell) => cell.model.id === id && steps.slideOf(cell).length);
  steps.first();
  if (find(place?.reached)) steps.goTo(find(place.reached));
  steps.activate(find(place?.active));

  let last;
  let sending = Promise.resolve();
  steps.onChange(() => {
    const now = { active: panel.content.activeCell?.model?.id, reached: steps.reached?.model?.id };
    if (now.active === last?.active && now.reached === last?.reached) return;
    inTab.write((last = now));
    const workspace = { data: { [copy]: now }, metadata: { id: WORKSPACE } };
    sending = sending.then(() => now === last && workspaces.save(WORKSPACE, workspace)).catch(console.warn);
  });
}
