// jupyterlab-slideshow focuses the active cell whenever the notebook turns dirty or clean, as it does at the first
// typed character and at each save. That must not take the keys from an editor, an open menu or a dialog.
export function protectFocus(notebook) {
  const isInUse = (cell) => {
    const holder = document.activeElement;
    if (holder?.closest(".jp-Dialog")) return true;
    if (cell !== notebook.activeCell || holder === cell.node || !cell.node.contains(holder)) return false;
    return notebook.mode === "edit" || !holder.closest(".cm-editor");
  };
  const protect = () => {
    for (const cell of notebook.widgets) {
      cell.node.focus = (options) => {
        if (!isInUse(cell)) HTMLElement.prototype.focus.call(cell.node, options);
      };
    }
  };
  notebook.activeCellChanged.connect(protect);
  protect();
}
