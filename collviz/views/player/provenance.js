// Where a chunk's contributions came from, and in which order they were added.
import { rankColour } from "./cards.js";
import { element, iconButton } from "./dom.js";

const MOST_TERMS = 130;
const MOST_EVENTS = 200;

/** The holdings that went into this one, oldest first, leaving out the inputs. */
function ancestry(history, index) {
  const found = new Set([index]);
  for (const each of found) {
    const { kept, arrived } = history.holding(each);
    for (const source of [kept, arrived]) if (source > 0) found.add(source);
  }
  const written = [...found].sort((a, b) => a - b).map((each) => history.holding(each));
  return written.filter(({ arrived }) => arrived >= 0).sort((a, b) => a.step - b.step);
}

function chip(rank) {
  const colour = rankColour(rank);
  const style = `background:var(--cv-${colour});color:var(--cv-on-${colour})`;
  return element("span", "cv-chip", { style, title: `rank ${rank}'s contribution` }, `${rank}`);
}

/** The sum with its brackets, as text and a chip for each rank. */
function formula(history, index, budget = { terms: MOST_TERMS }, outermost = true) {
  let holding = history.holding(index);
  while (holding.arrived >= 0 && holding.kept < 0) holding = history.holding(holding.arrived);
  if (budget.terms <= 0) return ["…"];
  if (holding.arrived < 0) {
    budget.terms -= 1;
    return [holding.rank < 0 ? "unset" : chip(holding.rank)];
  }
  const [left, right] = [holding.kept, holding.arrived].map((part) => formula(history, part, budget, false));
  const sum = [...left, ` ${history.board.operator} `, ...right];
  return outermost ? sum : ["(", ...sum, ")"];
}

function sentenceFor(history, { step, rank, cell, kept, arrived }) {
  const names = history.board.cell_names;
  const source = history.holding(arrived);
  const owner = source.rank === rank ? "its" : `rank ${source.rank}'s`;
  const what = source.rank < 0 ? "unset memory" : `${owner} ${names[source.cell]}`;
  const own = source.cell === cell ? "own" : names[cell];
  const deed = kept >= 0 ? `added ${what} to its ${own}` : `took ${what}${own === "own" ? "" : ` into its ${own}`}`;
  return `Step ${step}: rank ${rank} ${deed}`;
}

/** The panel's content, and the cells to mark in the picture. */
export function provenance(history, { rank, cell }, index, close) {
  const { look } = history.holding(index);
  const events = ancestry(history, index);
  const value = look.numbers.length ? ` = ${look.numbers.join(", ")}` : "";
  const title = `Rank ${rank}, ${history.board.cell_names[cell]}${look.finished ? " ✓" : ""}`;
  const lines = events.slice(0, MOST_EVENTS).map((event) => element("li", "", {}, sentenceFor(history, event)));
  const untouched = look.count ? "This is still the rank's own input." : "Nothing has been put here yet.";
  const nodes = [
    iconButton("close", "Close", "Esc", close),
    element("p", "cv-formula", {}, element("b", "", {}, `${title}: `), ...formula(history, index), value),
    events.length ? element("ol", "", {}, ...lines) : element("p", "cv-note", {}, untouched),
  ];
  return { nodes, marks: events.slice(0, MOST_EVENTS).map((event, order) => ({ ...event, text: `${order + 1}` })) };
}
