// JupyterLite makes its kernel's worker only when the notebook is open. This one starts Python while the page is
// still loading, and is handed over when the first kernel is asked for.
if (crossOriginIsolated) {
  const Plain = Worker;
  const early = new Plain(new URL("early_worker.js", document.currentScript.src), { type: "module" });
  window.Worker = new Proxy(Plain, {
    construct(_, [address, options]) {
      if (!String(address).includes("/coincident.worker.")) return new Plain(address, options);
      window.Worker = Plain;
      return early;
    },
  });
}
