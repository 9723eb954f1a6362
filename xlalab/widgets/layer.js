// A layer over a picture. Hovering and moving happen here alone; only a choice reaches the kernel.

const REACH = 14; // pixels within which the pointer finds a point
const SHORTEST_DRAG = 8;
const HELP = "Arrow keys move between points. Enter opens a case. Shift with an arrow selects a range, " +
  "Enter zooms into it, and Escape zooms out.";

function add(parent, tag, className) {
  return parent.appendChild(Object.assign(document.createElement(tag), { className }));
}

function place(element, [left, top, width, height]) {
  for (const [side, share] of Object.entries({ left, top, width, height })) {
    if (share !== undefined) element.style[side] = `${100 * share}%`;
  }
}

function render({ model, el }) {
  const surface = add(el, "div", "xlalab-surface");
  surface.tabIndex = 0;
  surface.dataset.lmSuppressShortcuts = "true"; // or the notebook would take the arrow keys
  surface.setAttribute("role", "application");
  surface.setAttribute("aria-label", `Figure. ${HELP}`);
  const [band, ring, tip] = ["band", "ring", "tip"].map((name) => add(surface, "div", `xlalab-${name}`));
  tip.setAttribute("role", "status");
  const legend = add(el, "div", "xlalab-legend");
  let current = null; // the point that is shown
  let range = null; // { chart, from, to }, in shares of the width

  const spots = () => model.get("spots");

  function show(point) {
    current = point;
    ring.hidden = tip.hidden = !point;
    for (const row of el.closest(".xlalab-panel")?.querySelectorAll("tr[data-row]") ?? []) {
      row.classList.toggle("xlalab-marked", row.dataset.row === point?.row && !point.beside);
    }
    if (!point) return;
    tip.textContent = point.text;
    for (const element of [ring, tip]) place(element, [point.x, point.y]);
    tip.style.translate = `${point.x > 0.6 ? "calc(-100% - 12px)" : "12px"} ${point.y > 0.5 ? "-100%" : "0"}`;
  }

  function select(next) {
    range = next;
    band.hidden = !range;
    if (!range) return;
    const [, top, , height] = spots().charts[range.chart].box;
    place(band, [Math.min(range.from, range.to), top, Math.abs(range.to - range.from), height]);
  }

  function choose() {
    const wide = range && Math.abs(range.to - range.from) * surface.clientWidth >= SHORTEST_DRAG;
    if (wide) model.send({ kind: "range", ...range });
    else if (current) model.send({ kind: "case", row: current.row });
    select(null);
  }

  function at(event) {
    const box = surface.getBoundingClientRect();
    return [(event.clientX - box.left) / box.width, (event.clientY - box.top) / box.height];
  }

  function nearest([x, y]) {
    const distance = (p) => Math.hypot((p.x - x) * surface.clientWidth, (p.y - y) * surface.clientHeight);
    const holds = ([left, top, width, height]) => x >= left && x <= left + width && y >= top && y <= top + height;
    const near = spots().points.filter((p) => (p.cell ? holds(p.cell) : distance(p) <= REACH));
    return near.sort((a, b) => distance(a) - distance(b))[0];
  }

  surface.onpointermove = (event) => {
    show(nearest(at(event)));
    if (range && event.buttons) {
      const [left, , width] = spots().charts[range.chart].box;
      select({ ...range, to: Math.min(Math.max(at(event)[0], left), left + width) });
    }
  };
  surface.onpointerdown = (event) => {
    if (event.button) return;
    const [x, y] = at(event);
    const holds = ({ box: [left, top, width, height], curves }) =>
      curves && x >= left && x <= left + width && y >= top && y <= top + height;
    const chart = spots().charts.findIndex(holds);
    show(nearest([x, y]));
    select(chart < 0 ? null : { chart, from: x, to: x });
    surface.setPointerCapture(event.pointerId);
  };
  surface.onpointerup = (event) => event.button || choose();
  surface.onpointerleave = surface.onblur = () => show(null);
  surface.onkeydown = (event) => {
    const { points, charts } = spots();
    const step = { ArrowRight: 1, ArrowDown: 1, ArrowLeft: -1, ArrowUp: -1 }[event.key];
    if (step && points.length) {
      const from = current;
      show(points[from ? (points.indexOf(from) + step + points.length) % points.length : 0]);
      const extends_ = event.shiftKey && from?.chart === current.chart && charts[current.chart].curves;
      select(extends_ ? { chart: current.chart, from: range?.from ?? from.x, to: current.x } : null);
    } else if (event.key === "Enter" && !event.shiftKey) choose();
    else if (event.key === "Escape" && range) select(null);
    else if (event.key === "Escape") model.send({ kind: "whole" });
    else return;
    event.preventDefault();
    event.stopPropagation();
  };

  function update() {
    const focused = legend.contains(document.activeElement) ? document.activeElement.title : null;
    surface.dataset.rows = new Set(spots().points.filter((p) => !p.beside).map((p) => p.row)).size;
    legend.replaceChildren();
    for (const { series, box, hidden } of spots().legend) {
      const button = add(legend, "button", "");
      Object.assign(button, { title: series, ariaLabel: `Show ${series}`, ariaPressed: String(!hidden) });
      button.dataset.lmSuppressShortcuts = "true";
      button.onclick = () => model.send({ kind: "series", series });
      place(button, box);
      if (series === focused) button.focus();
    }
    // During a run the figure is redrawn under the pointer.
    show(current && spots().points.find((p) => p.id === current.id && p.chart === current.chart));
    if (range && !spots().charts[range.chart]) select(null);
  }

  select(null);
  update();
  model.on("change:spots", update);
  return () => model.off("change:spots", update);
}

export default { render };
