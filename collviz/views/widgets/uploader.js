// Sends files to the kernel in pieces, and names those that are still on their way.

const PIECE = 1 << 20;

/** By how a pickle, a gzip file and JSON begin. The profiler starts with an empty line. */
async function mayBeJobFile(file) {
  const opening = new Uint8Array(await file.slice(0, 16).arrayBuffer());
  return [0x80, 0x1f].includes(opening[0]) || /^\s*\{/.test(new TextDecoder().decode(opening));
}

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button",
    textContent: "Upload",
    title: "Choose logs, or all the traces or dumps of a job",
    onclick: () => input.click(),
  });
  const status = Object.assign(document.createElement("span"), { role: "status" });
  status.style.cssText = "margin-left:6px;color:var(--jp-content-font-color1,inherit)";
  el.append(button, input, status);

  const underWay = new Map();
  let failure = "";
  function note(id, name) {
    if (name) underWay.set(id, name);
    else underWay.delete(id);
    const [first, ...others] = underWay.values();
    const reading = first ? `Reading ${first}${others.length ? ` and ${others.length} more` : ""}…` : "";
    status.textContent = `${reading} ${failure}`.trim();
  }

  async function send(file, more = false) {
    const piece = { id: `${Math.random()}`, name: file.name, size: file.size, more };
    note(piece.id, file.name);
    try {
      const most = model.get((await mayBeJobFile(file)) ? "most_job_bytes" : "most_bytes");
      if (!file.size || file.size > most) return model.send(piece);
      for (let start = 0; start < file.size; start += PIECE) {
        model.send(piece, undefined, [await file.slice(start, start + PIECE).arrayBuffer()]);
      }
    } catch (error) {
      failure = `✗ ${file.name} was not sent: ${error.message}`;
      model.send({ id: piece.id, size: 0, more });
    }
  }

  input.onchange = async () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again
    failure = "";
    for (const file of files) await send(file, file !== files.at(-1));
  };

  function divertLongPaste(event) {
    if (!event.target.matches?.("textarea") || !event.target.closest(".widget-vbox")?.contains(el)) return;
    const text = event.clipboardData.getData("text");
    if (text.length <= PIECE) return;
    event.preventDefault();
    send(new File([text], "long pasted text"));
  }

  document.addEventListener("paste", divertLongPaste, true);
  model.on("msg:custom", ({ done }) => note(done));
  return () => document.removeEventListener("paste", divertLongPaste, true);
}

export default { render };
