// JupyterLite takes Atomics.waitAsync's value for a promise. It is none if the kernel has already answered, as on a
// busy machine, and the notebook then hangs. The delay lets the kernel finish writing its answer.
if (Atomics.waitAsync) {
  const { waitAsync } = Atomics;
  Atomics.waitAsync = (...given) => {
    const { async, value } = waitAsync(...given);
    return { async: true, value: async ? value : new Promise((resolve) => setTimeout(resolve, 20, value)) };
  };
}
