// The verdict, the player and the cards, as they arrive from the worker.
import { mount } from "../player.js";

const CARDS = ["verdict", "printed", "time", "scorecard"];
const TAGS = "div span b i code ul li table thead tbody tr th td details summary";
const part = (id) => document.getElementById(id);
let unmount;

/** The worker runs other people's code, so its HTML keeps only what a card is made of. */
function cleaned(html) {
  const { content } = Object.assign(document.createElement("template"), { innerHTML: html });
  for (const node of content.querySelectorAll(`:not(${TAGS.split(" ")})`)) node.remove();
  for (const node of content.querySelectorAll("*")) {
    for (const name of node.getAttributeNames()) if (name !== "style") node.removeAttribute(name);
  }
  return content;
}

export function clear() {
  unmount?.();
  unmount = null;
  for (const node of part("results").children) node.replaceChildren();
  delete part("verdict").dataset.ok;
  setStale(false);
}

export function setStale(stale) {
  part("results").dataset.stale = stale;
}

export function show(update) {
  for (const id of CARDS) if (id in update) part(id).replaceChildren(cleaned(update[id]));
  if ("ok" in update) part("verdict").dataset.ok = update.ok;
  if ("others" in update) part("others").textContent = update.others;
  if ("player" in update) {
    unmount?.();
    unmount = mount(part("player"), JSON.parse(update.player));
  }
}

export function showFailure(title, text) {
  clear();
  const card = Object.assign(document.createElement("p"), { className: "failure" });
  card.append(Object.assign(document.createElement("b"), { textContent: `✗ ${title}` }), text);
  part("verdict").append(card);
}
