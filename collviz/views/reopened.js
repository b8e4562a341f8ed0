// Under an error about a name that an earlier cell defines, says that this kernel has yet to run that cell.
if (!window.collvizExplainsNames && document.querySelector(".jp-Notebook")) {
  window.collvizExplainsNames = true;
  const style = document.head.appendChild(document.createElement("style"));
  style.textContent = `[data-collviz-advice]::after { content: attr(data-collviz-advice); display: block;
    padding: 8px 12px; border-left: 4px solid #0072b2; background: var(--jp-layout-color0);
    color: var(--jp-content-font-color1); font: 600 14px var(--jp-content-font-family); }`;

  const definedAbove = (name, output) => {
    const cells = [...output.closest(".jp-Notebook").querySelectorAll(".jp-CodeCell")];
    const above = cells.slice(0, cells.indexOf(output.closest(".jp-CodeCell")));
    const binds = new RegExp(`^((def|class) ${name}\\b|(from|import) .*\\b${name}(,|$)|([\\w, ]+, )?${name}(, [\\w, ]+)? =)`);
    return above.some((cell) => [...cell.querySelectorAll(".cm-line")].some((line) => binds.test(line.textContent)));
  };

  const advise = () => {
    const errors = '.jp-Notebook [data-mime-type="application/vnd.jupyter.stderr"]:not([data-collviz-advice])';
    for (const output of document.querySelectorAll(errors)) {
      const [, name, magic] = /NameError: name '(\w+)' is not|magic `(%%ranks)` not found/.exec(output.textContent) ?? [];
      // JupyterLab may not have drawn the first cell, which defines these two.
      if (magic || name === "cv" || name === "lesson" || (name && definedAbove(name, output))) {
        output.dataset.collvizAdvice = `${name ?? magic} comes from an earlier cell, which this kernel has not run. Choose Run ▸ Run All Above Selected Cell, then run this cell again.`;
      }
    }
  };

  let waiting = false;
  new MutationObserver(() => {
    if (waiting) return;
    waiting = true;
    setTimeout(() => {
      waiting = false;
      advise();
    }, 300);
  }).observe(document.body, { childList: true, subtree: true });
}
