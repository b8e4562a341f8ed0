// Ties the editor, the choices, the saved work and the worker together.
import { Editor } from "./editor.js";
import { Engine } from "./engine.js";
import * as results from "./results.js";
import { codeIn, drafts, linkTo, newDraftKey, store, stored } from "./work.js";

const part = (id) => document.getElementById(id);
const { networks, starters } = JSON.parse(part("settings").textContent);
const BUILT_INS = Object.keys(starters).filter((name) => name.includes("/"));
const RANKS = [2, 3, 4, 5, 6, 7, 8, 9, 12, 16, 24, 32];
const SIZES = ["1 KiB", "32 KiB", "1 MiB", "25 MiB", "1 GiB"];
const DEFAULTS = { ranks: "4", size: "1 MiB", network: "infiniband-ndr", rival: "" };
const FROM_A_LINK = "This algorithm came in a link. Read it first: it runs only when you press Run.";

// What is in the editor: a starter's name, a draft's key, or "link". It is foreign until the reader runs it.
let current = { key: "ring", foreign: false };
// Whether this worker has run code from a link, which may have changed collviz itself.
let borrowed = false;
// Of the request under way: whether its verdict is still to come, and whether the text has changed since.
let awaited = false;
let edited = false;

const editor = new Editor(part("editor"), { changed, run });
const engine = new Engine({
  started() {
    setStatus("Checking…");
    part("stop").hidden = false;
  },
  update(update) {
    if (awaited) results.clear();
    awaited = false;
    results.show(update);
    results.setStale(edited);
    if (!edited) setStatus("");
    if ("line" in update && !edited) editor.mark(update.line);
    if ("collective" in update) listRivals(update.collective);
    if ("verdict" in update) part("stop").hidden = true;
  },
  finished: () => rest(),
  failed(title, text) {
    rest();
    setStatus("");
    results.showFailure(title, text);
  },
});

function setStatus(text) {
  part("status").textContent = text;
}

function setNotice(text) {
  part("notice").textContent = text || (current.foreign ? FROM_A_LINK : "");
  part("link").hidden = true;
}

function rest() {
  part("stop").hidden = true;
  document.body.dataset.state = "idle";
}

function group(label, options) {
  const node = Object.assign(document.createElement("optgroup"), { label });
  node.append(...options.map(([value, title]) => new Option(title, value)));
  return options.length ? [node] : [];
}

const named = (names) => names.map((name) => [name, name]);

function listStarts() {
  part("start").replaceChildren(
    ...(current.key === "link" ? [new Option("The algorithm in the link", "link")] : []),
    ...group("Your work", drafts()),
    ...group("Built in", [["ring", "The ring, written out"], ...named(BUILT_INS)]),
  );
  part("start").value = current.key;
  part("delete").hidden = !current.key.startsWith("draft-");
}

function listRivals(collective) {
  const rivals = BUILT_INS.filter((name) => !collective || name.startsWith(`${collective}/`));
  const { value } = part("rival");
  part("rival").replaceChildren(new Option("nobody", ""), ...rivals.map((name) => new Option(name)));
  part("rival").value = rivals.includes(value) ? value : "";
}

const choices = () => Object.fromEntries(Object.keys(DEFAULTS).map((id) => [id, part(id).value]));

function choose(wanted) {
  listRivals();
  for (const [id, usual] of Object.entries(DEFAULTS)) {
    part(id).value = wanted?.[id] ?? usual;
    if (part(id).selectedIndex < 0) part(id).value = usual;
  }
}

function save() {
  const kept = store(current.key, { code: editor.text, foreign: current.foreign, saved: Date.now() });
  setNotice(kept ? "" : "This browser will not save your work. Press Share, and keep the link.");
}

function remember() {
  if (current.key === "link") return;
  store("last", { key: current.key, ...choices() });
  history.replaceState(null, "", location.pathname + location.search);
}

/** The first change to a built-in or a link starts a new draft, so no earlier work is ever overwritten. */
function changed() {
  if (!current.key.startsWith("draft-")) current.key = newDraftKey();
  save();
  remember();
  listStarts();
  edited = true;
  results.setStale(true);
  if (!awaited) setStatus("Press Run, or Ctrl + Enter, to check this code.");
}

function run() {
  if (current.foreign) {
    borrowed = true;
    current.foreign = false;
    if (current.key !== "link") save();
    else setNotice("");
  }
  [awaited, edited] = [true, false];
  document.body.dataset.state = "running";
  part("stop").hidden = !engine.ready;
  results.setStale(true);
  setStatus(engine.ready ? "Checking…" : "Starting Python in your browser. This takes a few seconds…");
  engine.ask({ ...choices(), ranks: Number(part("ranks").value), code: editor.text });
}

function open(key, { code, foreign = false }) {
  if (borrowed || foreign) engine.cancel();
  if (borrowed) engine.replace();
  [current, borrowed, awaited] = [{ key, foreign }, false, false];
  editor.text = code;
  editor.revealLastAlgorithm();
  remember();
  listStarts();
  setNotice("");
  results.clear();
  if (!foreign) return run();
  rest();
  setStatus("Nothing has run yet.");
}

function openSaved(key) {
  if (Object.hasOwn(starters, key)) open(key, { code: starters[key] });
  else if (typeof stored(key)?.code === "string") open(key, stored(key));
  else openSaved("ring");
}

function openAddress() {
  const fields = Object.fromEntries(new URLSearchParams(location.hash.slice(1)));
  const last = stored("last");
  choose({ ...last, ...fields });
  try {
    if ("code" in fields) open("link", { code: codeIn(fields), foreign: true });
    else if (!fields.start || Object.hasOwn(starters, fields.start)) openSaved(fields.start || last?.key);
    else throw new Error("The link names an algorithm that this site does not have.");
  } catch (error) {
    openSaved(last?.key);
    setNotice(error.message);
  }
}

async function share() {
  try {
    const link = linkTo(editor.text, choices());
    const copied = await navigator.clipboard?.writeText(link).then(
      () => true,
      () => false,
    );
    setNotice(`${copied ? "Copied. " : ""}This link holds the code and your choices.`);
    Object.assign(part("link"), { value: link, hidden: false }).select();
  } catch (error) {
    setNotice(error.message);
  }
}

part("ranks").append(...RANKS.map((ranks) => new Option(ranks)));
part("size").append(...SIZES.map((size) => new Option(size)));
part("network").append(...Object.entries(networks).flatMap(([label, names]) => group(label, named(names))));
for (const id of Object.keys(DEFAULTS)) {
  part(id).onchange = () => {
    remember();
    if (!current.foreign) run();
  };
}
part("start").onchange = () => openSaved(part("start").value);
part("share").onclick = share;
part("run").onclick = () => {
  run();
  // On a phone the results are below the editor.
  if (part("outcome").offsetTop > part("editor").offsetTop + innerHeight / 4) {
    part("outcome").scrollIntoView({ behavior: "smooth" });
  }
};
part("stop").onclick = () => {
  engine.cancel();
  awaited = false;
  rest();
  results.clear();
  setStatus("Stopped.");
};
part("delete").onclick = () => {
  if (!confirm("Delete this draft for good?")) return;
  store(current.key, null);
  openSaved(drafts()[0]?.[0]);
};
addEventListener("hashchange", openAddress);
// Another tab has changed this draft, so this tab's text goes on as a new one.
addEventListener("storage", ({ key }) => {
  if (key?.endsWith(`:${current.key}`) && stored(current.key)?.code !== editor.text) current.key = newDraftKey();
});
openAddress();
