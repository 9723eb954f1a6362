// What a panel needs of its page, beyond the stock widgets.

const TICK = 100; // milliseconds
const TICKS_AFTER_RUNNING = 8; // while the last outputs are laid out

// Keeps a panel's outcome in the output that follows it, which is what a saved notebook shows.
// Only JupyterLab and Notebook offer their cells to a widget. Elsewhere this does nothing.
function keepOutcome(model) {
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

// Of two handles at one stop, the top one hides the other and cannot pass it. So the first move chooses.
function partHandles(press) {
  const handles = press.target.closest?.(".xlalab-panel .noUi-handle")?.closest(".noUi-base")
    .querySelectorAll(".noUi-handle") ?? [];
  if (!press.isTrusted || handles.length !== 2 || handles[0].ariaValueNow !== handles[1].ariaValueNow) return;
  press.stopPropagation();
  press.preventDefault();
  const over = new AbortController();
  const choose = (move) => {
    if (move.clientX === press.clientX) return;
    over.abort();
    const { clientX, clientY } = press;
    const again = new MouseEvent("mousedown", { bubbles: true, cancelable: true, buttons: 1, clientX, clientY });
    handles[move.clientX < clientX ? 0 : 1].dispatchEvent(again);
  };
  window.addEventListener("mousemove", choose, { signal: over.signal, capture: true });
  window.addEventListener("mouseup", () => over.abort(), { signal: over.signal, capture: true });
}

// Run All scrolls to the last cell. Where the notebook opens on this panel, the reader is brought back to it.
function stayInView({ model, el }) {
  const cells = [...(model.widget_manager?.context?.model?.cells ?? [])].filter((cell) => cell.type === "code");
  const isRunning = () => cells.slice(1).some((cell) => cell.executionState === "running");
  if (cells[0]?.id !== model.get("cell") || !isRunning()) return;
  const over = new AbortController();
  let ticksLeft = TICKS_AFTER_RUNNING;
  const timer = setInterval(() => {
    el.closest(".jp-WindowedPanel-outer")?.scrollTo(0, 0);
    if (!isRunning() && !ticksLeft--) over.abort();
  }, TICK);
  over.signal.onabort = () => clearInterval(timer);
  for (const action of ["wheel", "pointerdown", "keydown"]) {
    window.addEventListener(action, () => over.abort(), { signal: over.signal, capture: true });
  }
  return () => over.abort();
}

function initialize({ model }) {
  keepOutcome(model);
  model.on("change:saved", () => keepOutcome(model));
  if (!window.xlalabPartsHandles) window.addEventListener("mousedown", partHandles, true);
  window.xlalabPartsHandles = true;
}

export default { initialize, render: stayInView };
