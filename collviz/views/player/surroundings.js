// Following the page: its theme, and the room that it gives.

/** Dark if the text around the player is light. That holds in JupyterLab, VS Code and any web page. */
export function pageTheme(node) {
  const stated = document.body.dataset.jpThemeLight;
  if (stated) return stated === "true" ? "light" : "dark";
  const channels = getComputedStyle(node).color.match(/[\d.]+/g) ?? [0, 0, 0];
  return channels.slice(0, 3).reduce((sum, channel) => sum + Number(channel), 0) > 384 ? "dark" : "light";
}

/** Calls `changed` when the size of `nodes` or the theme may have changed. Returns a function that stops. */
export function watch(nodes, changed) {
  let pending = 0;
  const soon = () => {
    cancelAnimationFrame(pending);
    pending = requestAnimationFrame(changed);
  };
  const sizes = new ResizeObserver(soon);
  for (const node of nodes) sizes.observe(node);
  const themes = new MutationObserver(soon);
  const attributeFilter = ["class", "data-theme", "data-jp-theme-light"];
  for (const node of [document.documentElement, document.body]) themes.observe(node, { attributeFilter });
  const scheme = window.matchMedia("(prefers-color-scheme: dark)");
  scheme.addEventListener("change", soon);
  return () => {
    cancelAnimationFrame(pending);
    sizes.disconnect();
    themes.disconnect();
    scheme.removeEventListener("change", soon);
  };
}
