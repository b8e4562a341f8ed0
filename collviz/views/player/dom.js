// Small helpers for building the page. Text only ever goes in as text.

/** An element with a class, attributes (or `on…` listeners) and children. */
export function element(tag, className, attributes = {}, ...children) {
  const node = document.createElement(tag);
  if (className) node.className = className;
  for (const [name, value] of Object.entries(attributes)) {
    if (name.startsWith("on")) node.addEventListener(name.slice(2), value);
    else node.setAttribute(name, value);
  }
  node.append(...children);
  return node;
}

const ICONS = {
  play: "M7 4.5v15l13-7.5z",
  pause: "M6 5h4.5v14H6zM13.5 5H18v14h-4.5z",
  previous: "M6 6h2.5v12H6zM19 6v12l-9.5-6z",
  next: "M15.5 6H18v12h-2.5zM5 6v12l9.5-6z",
  expand: "M4 4h6v2H6v4H4zM14 4h6v6h-2V6h-4zM4 14h2v4h4v2H4zM18 14h2v6h-6v-2h4z",
  contrast: "M12 3a9 9 0 1 0 0 18 9 9 0 0 0 0-18zm0 2a7 7 0 0 1 0 14z",
  plus: "M11 5h2v6h6v2h-6v6h-2v-6H5v-2h6z",
  minus: "M5 11h14v2H5z",
  close: "M6 7.4 7.4 6 12 10.6 16.6 6 18 7.4 13.4 12l4.6 4.6-1.4 1.4-4.6-4.6L7.4 18 6 16.6l4.6-4.6z",
};

/** Gives a button its icon, and its name for screen readers and the tooltip. */
export function dress(button, icon, label, key) {
  button.innerHTML = `<svg viewBox="0 0 24 24" aria-hidden="true"><path fill-rule="evenodd" d="${ICONS[icon]}"/></svg>`;
  button.setAttribute("aria-label", label);
  button.title = key ? `${label} (${key})` : label;
  return button;
}

export function iconButton(icon, label, key, onclick) {
  return dress(element("button", "cv-icon", { type: "button", onclick }), icon, label, key);
}

/** A row of buttons, one of which is pressed. `show(name)` presses one without calling `choose`. */
export function choice(label, names, choose) {
  const buttons = names.map((name) => element("button", "", { type: "button", onclick: () => choose(name) }, name));
  const node = element("div", "cv-choice", { role: "group", "aria-label": label }, ...buttons);
  node.hidden = names.length < 2;
  const show = (chosen) => {
    for (const button of buttons) button.setAttribute("aria-pressed", button.textContent === chosen);
  };
  return { node, show };
}

/** Changes text only if it differs, since this is called for every frame. */
export function setText(node, text) {
  if (node.textContent !== text) node.textContent = text;
}

export function formatTime(seconds) {
  if (!seconds) return "0 s";
  const [scale, unit] = [
    [1, "s"],
    [1e-3, "ms"],
    [1e-6, "µs"],
  ].find(([least]) => seconds >= least * 0.9995) ?? [1e-9, "ns"];
  return `${Number((seconds / scale).toPrecision(3))} ${unit}`;
}
