// The words under the picture: the caption or the checker's explanation, and the source.
import { element } from "./dom.js";

const TOKENS =
  /(#.*|"[^"]*"|'[^']*'|\bcomm\.\w+|\b(?:def|for|in|if|elif|else|with|while|return|and|or|not|is|None|True|False)\b)/;

function coloured(line) {
  return line.split(TOKENS).map((token, index) => {
    if (index % 2 === 0) return token;
    const kind =
      { "#": "comment", '"': "string", "'": "string" }[token[0]] ?? (token.includes(".") ? "verb" : "keyword");
    return element("span", `cv-${kind}`, {}, token);
  });
}

const withCode = (text) => text.split("`").map((part, index) => (index % 2 ? element("code", "", {}, part) : part));

export function captionOf(board, number) {
  const { caption, note, phase } = board.steps[number];
  const { trouble } = board;
  if (trouble?.step === number) {
    return [
      element("p", "cv-trouble", {}, element("b", "", {}, `✗ ${trouble.title}. `), trouble.what),
      element("p", "cv-note", {}, ...withCode(trouble.hint)),
    ];
  }
  const label = phase ? [element("span", "cv-phase", {}, phase), " "] : [];
  return [element("p", "cv-sentence", {}, ...label, caption), element("p", "cv-note", {}, note)];
}

export class SourcePanel {
  constructor(listings) {
    this.listings = listings;
    this.node = element("div", "cv-source", { role: "group", "aria-label": "Source code", tabindex: 0 });
    this.node.hidden = !listings.some(({ lines }) => lines.length);
  }

  show({ listing, lines: running }, wrong) {
    const { first_line: first, lines } = this.listings[listing];
    if (listing !== this.listing) {
      const rows = lines.map((line, i) => {
        const style = `--cv-hang:${line.search(/\S|$/) + 4}ch`;
        return element("div", "", { "data-line": first + i, style }, ...coloured(line || " "));
      });
      this.node.replaceChildren(element("div", "cv-code", {}, ...rows));
      this.listing = listing;
    }
    const rows = [...this.node.firstChild.children];
    const marked = rows.filter((_, i) => running.includes(first + i));
    for (const row of rows) row.className = marked.includes(row) ? `cv-running ${wrong ? "cv-wrong" : ""}` : "";
    // Centre the running lines, but start at the top of a line, so that none is cut in half.
    const top = marked[0]?.offsetTop ?? 0;
    const bottom = marked.length ? marked.at(-1).offsetTop + marked.at(-1).offsetHeight : 0;
    const end = rows.length ? rows.at(-1).offsetTop + rows.at(-1).offsetHeight : 0;
    const wanted = Math.min((top + bottom - this.node.clientHeight) / 2, top, end - this.node.clientHeight);
    this.node.scrollTop = rows.find((row) => row.offsetTop >= wanted - 1)?.offsetTop ?? 0;
  }
}
