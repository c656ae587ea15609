// A saved notebook names widgets that died with their kernel, and JupyterLab would show each as an error.
const VIEW = "application/vnd.jupyter.widget-view+json";
const NOTE = { output_type: "display_data", data: { "text/html": "<i>Run this cell again to use its controls.</i>" } };

export async function retireDeadWidgets(panel, kernel) {
  const cells = [...panel.model.cells].filter((cell) => cell.type === "code");
  const viewsOf = (cell) => cell.outputs.toJSON().flatMap((output) => output.data?.[VIEW]?.model_id ?? []);
  // Listed before the kernel is asked, so that a widget made meanwhile is not taken for dead.
  const shown = cells.flatMap(viewsOf);
  if (!shown.length) return;
  const { comms } = (await kernel.requestCommInfo({ target_name: "jupyter.widget" })).content;
  const dead = new Set(shown.filter((id) => !(id in comms)));
  for (const cell of cells.filter((each) => viewsOf(each).some((id) => dead.has(id)))) {
    cell.outputs.fromJSON(
      cell.outputs.toJSON().flatMap((output) => {
        if (!dead.has(output.data?.[VIEW]?.model_id)) return [output];
        const { [VIEW]: _view, ...data } = output.data;
        // A progress bar brings no picture, and is not worth running again.
        return "image/png" in data || "text/html" in data ? [{ ...output, data }, { ...NOTE, metadata: {} }] : [];
      }),
    );
  }
}
