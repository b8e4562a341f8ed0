// A text area with colours, line numbers, indentation and one marked line.

const INDENT = "    ";
const KEYWORDS =
  "and as assert break class continue def elif else except finally for from if import in is lambda not or pass " +
  "raise return try while with yield None True False";
const TOKENS = new RegExp(
  [
    "(?<comment>#.*)",
    `(?<string>"""[^]*?"""|"(?:\\\\.|[^"\\\\\\n])*"|'(?:\\\\.|[^'\\\\\\n])*')`,
    `(?<keyword>\\b(?:${KEYWORDS.replaceAll(" ", "|")})\\b)`,
    "(?<verb>@[\\w.]+|\\.(?:send|recv|copy|step|split|scratch|group)\\b)",
    "(?<figure>\\b\\d[\\d_.]*)",
    "\\w+|[^]",
  ].join("|"),
  "g",
);

export class Editor {
  constructor(root, { changed, run }) {
    Object.assign(this, { root, area: root.querySelector("textarea"), copy: root.querySelector("pre") });
    this.area.addEventListener("input", () => {
      this.#paint();
      changed();
    });
    this.area.addEventListener("scroll", () => this.area.scrollTo(0, 0));
    this.area.addEventListener("keydown", (event) => this.#press(event, run));
  }

  get text() {
    return this.area.value;
  }

  set text(text) {
    this.area.value = text;
    this.#paint();
  }

  /** Lines count from 1. With none, the mark is removed. */
  mark(number) {
    this.copy.querySelector(".marked")?.classList.remove("marked");
    const line = number && this.copy.children[number - 1];
    if (!line) return;
    line.classList.add("marked");
    this.#reveal(line);
  }

  /** It is the one that runs, and a built-in's helpers come before it. */
  revealLastAlgorithm() {
    this.root.scrollTo(0, 0);
    const line = [...this.copy.children].findLast((each) => each.textContent.startsWith("@cv.algorithm"));
    if (line) this.#reveal(line);
  }

  #reveal(line) {
    const { root } = this;
    const below = line.offsetTop - root.scrollTop;
    if (below < 0 || below > root.clientHeight - 40) root.scrollTop = line.offsetTop - root.clientHeight / 3;
  }

  #paint() {
    const make = (tag, className, textContent = "") =>
      Object.assign(document.createElement(tag), { className, textContent });
    const lines = document.createDocumentFragment();
    lines.append(make("div", "line"));
    for (const token of this.text.matchAll(TOKENS)) {
      const kind = Object.keys(token.groups).find((name) => token.groups[name]);
      token[0].split("\n").forEach((part, index) => {
        if (index) lines.append(make("div", "line"));
        if (part) lines.lastChild.append(kind ? make("span", kind, part) : part);
      });
    }
    lines.normalize();
    this.copy.replaceChildren(lines);
  }

  #press(event, run) {
    const leaving = this.escaped;
    if (event.key !== "Shift") this.escaped = event.key === "Escape";
    if (event.isComposing) return;
    if (event.key === "Enter" && (event.ctrlKey || event.metaKey || event.shiftKey)) run();
    else if (event.key === "Enter") this.#newLine();
    else if (event.key === "Tab" && !leaving) this.#indent(event.shiftKey);
    else return;
    event.preventDefault();
  }

  get #lineStart() {
    return this.text.slice(0, this.area.selectionStart).lastIndexOf("\n") + 1;
  }

  #newLine() {
    const before = this.text.slice(this.#lineStart, this.area.selectionStart);
    this.#type(`\n${before.match(/^ */)[0]}${/^[^#]*:\s*$/.test(before) ? INDENT : ""}`);
  }

  #indent(outwards) {
    const { area } = this;
    const caret = area.selectionStart === area.selectionEnd;
    if (caret && !outwards) return this.#type(INDENT);
    const start = this.#lineStart;
    const end = `${this.text}\n`.indexOf("\n", area.selectionEnd - (caret ? 0 : 1));
    const lines = this.text.slice(start, end);
    const moved = outwards ? lines.replace(/^ {1,4}/gm, "") : lines.replace(/^(?=.)/gm, INDENT);
    if (moved === lines) return;
    area.setSelectionRange(start, end);
    this.#type(moved);
    if (!caret) area.setSelectionRange(start, start + moved.length);
  }

  /** Only this way of changing the text can be undone with Ctrl+Z. */
  #type(text) {
    document.execCommand("insertText", false, text);
  }
}
