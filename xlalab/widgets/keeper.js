// Keeps a panel's outcome in the output that follows it, which is what a saved notebook shows.
// Only JupyterLab offers its cells to a widget. Elsewhere this does nothing.

function initialize({ model }) {
  function keep() {
    const { mark, data } = model.get("saved");
    for (const { outputs } of (mark && model.widget_manager?.context?.model?.cells) || []) {
      for (let index = 0; index < (outputs?.length ?? 0); index++) {
        const html = String(outputs.get(index).data["text/html"] ?? "");
        if (html.includes(mark) && html !== data["text/html"]) {
          outputs.set(index, { output_type: "display_data", data, metadata: {} });
        }
      }
    }
  }
  keep();
  model.on("change:saved", keep);
}

export default { initialize, render() {} };
