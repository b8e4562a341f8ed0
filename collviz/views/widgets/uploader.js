// Sends files to the kernel in pieces, and names those that are still on their way.

const PIECE = 1 << 20;

function render({ model, el }) {
  const input = Object.assign(document.createElement("input"), { type: "file", multiple: true, hidden: true });
  const button = Object.assign(document.createElement("button"), {
    className: "jupyter-widgets jupyter-button widget-button",
    textContent: "Upload",
    title: "Choose one or more files",
    onclick: () => input.click(),
  });
  const status = Object.assign(document.createElement("span"), { role: "status" });
  status.style.cssText = "margin-left:6px;color:var(--jp-content-font-color1,inherit)";
  el.append(button, input, status);

  const notes = new Map();
  function note(id, text) {
    if (text) notes.set(id, text);
    else notes.delete(id);
    status.textContent = [...notes.values()].join(" ");
  }

  async function send(file) {
    const piece = { id: `${Math.random()}`, name: file.name, size: file.size };
    note(piece.id, `Reading ${file.name}…`);
    if (!file.size || file.size > model.get("most_bytes")) return model.send(piece);
    try {
      const content = await file.arrayBuffer();
      for (let start = 0; start < file.size; start += PIECE) {
        model.send(piece, undefined, [content.slice(start, start + PIECE)]);
      }
    } catch (error) {
      note(piece.id);
      note("failure", `✗ ${file.name} was not sent: ${error.message}`);
    }
  }

  input.onchange = async () => {
    const files = [...input.files];
    input.value = ""; // so that the same file can be chosen again
    note("failure");
    for (const file of files) await send(file);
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
