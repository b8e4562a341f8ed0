// JupyterLite takes Atomics.waitAsync's value for a promise. It is none if the kernel has already answered, as on a
// busy machine, and the notebook then hangs.
if (Atomics.waitAsync) {
  const { waitAsync } = Atomics;
  Atomics.waitAsync = (...given) => ({ async: true, value: Promise.resolve(waitAsync(...given).value) });
}
