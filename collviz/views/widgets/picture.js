// Shows the newest PNG without flicker, and tells the kernel whether the page is dark.

function isDark() {
  const { jpThemeLight, vscodeThemeKind } = document.body.dataset;
  return jpThemeLight === "false" || /dark|contrast$/.test(vscodeThemeKind ?? "");
}

function render({ model, el }) {
  const image = document.createElement("img");
  const caption = document.createElement("div");
  image.className = "collviz-picture";
  caption.className = "collviz-caption tex2jax_ignore mathjax_ignore";
  const width = `width:${model.get("width")}px;max-width:100%`;
  image.style.cssText = `display:block;${width}`;
  caption.style.cssText = `${width};font-size:13.5px;line-height:1.45;color:var(--jp-content-font-color1,inherit)`;
  el.append(image, caption);

  let newest = 0;
  async function show() {
    const turn = ++newest;
    const words = model.get("caption");
    const next = new Image();
    next.src = URL.createObjectURL(new Blob([model.get("png")], { type: "image/png" }));
    await next.decode().catch(() => {});
    if (turn !== newest) return URL.revokeObjectURL(next.src);
    URL.revokeObjectURL(image.src);
    image.src = next.src;
    image.alt = model.get("alt");
    caption.innerHTML = words;
  }

  function reportTheme() {
    if (model.get("dark") === isDark()) return;
    model.set("dark", isDark());
    model.save_changes();
  }

  const themeWatcher = new MutationObserver(reportTheme);
  themeWatcher.observe(document.body, { attributeFilter: ["data-jp-theme-light", "data-vscode-theme-kind"] });
  model.on("change:frame", show);
  show();
  reportTheme();
  return () => {
    themeWatcher.disconnect();
    URL.revokeObjectURL(image.src);
  };
}

export default { render };
