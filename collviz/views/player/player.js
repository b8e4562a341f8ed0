// The player: a heading, a show (one algorithm, a race or a step across ranks), the controls, and the keyboard.
import { BoardShow } from "./board.js";
import { Controls } from "./controls.js";
import { element, iconButton } from "./dom.js";
import { FlipbookShow } from "./flipbook.js";
import { Playback } from "./playback.js";
import { RaceShow } from "./race.js";
import { StepShow } from "./step.js";
import { pageTheme, watch } from "./surroundings.js";

const NARROWEST_WIDE = 600;
// Without this, JupyterLab takes the keys for its own shortcuts, and a stray x cuts the cell.
const KEEP_KEYS = "data-lm-suppress-shortcuts";

class Player {
  /** `back` closes a player that another has opened. */
  constructor(host, data, back) {
    const { story } = data;
    Object.assign(this, { host, back, themes: data.themes, theme: data.view.theme });
    this.root = element("div", "cv-player tex2jax_ignore mathjax_ignore", {
      tabindex: 0,
      role: "group",
      "aria-roledescription": "player",
      [KEEP_KEYS]: "",
      onkeydown: (event) => this.press(event),
    });
    this.playback = new Playback(() => this.render());
    this.controls = new Controls(this.playback);
    const Show = story.sheets ? FlipbookShow : story.deeds ? StepShow : story.boards ? RaceShow : BoardShow;
    this.show = new Show(this, data);
    const help = this.show.help ?? "Space plays, the arrow keys step, and ] inspects a chunk.";
    this.root.setAttribute("aria-label", `${story.title}, ${story.subtitle}. ${help}`);
    const title = element(
      "div",
      "cv-title",
      {},
      element("b", "", {}, story.title),
      element("span", "", {}, story.subtitle),
    );
    const tools = [
      iconButton("contrast", "Switch theme", "t", () => this.#switchTheme()),
      iconButton("expand", "Full screen", "f", () => this.#switchFullScreen()),
    ];
    const heading = element(
      "div",
      "cv-heading",
      {},
      title,
      element("div", "cv-tools", {}, ...this.show.switches, ...tools),
    );
    if (back)
      heading.prepend(element("button", "cv-back", { type: "button", title: "Escape", onclick: back }, "← The step"));
    const warning = story.warning ? [element("p", "cv-warning", { role: "note" }, `✗ ${story.warning}`)] : [];
    this.root.append(heading, ...warning, this.show.picture, this.controls.node, ...this.show.below);
    host.append(this.root);
    this.#arrange();
    this.show.start();
    this.unwatch = watch([this.root, this.show.picture], () => this.refresh());
  }

  #arrange() {
    const { root } = this;
    const theme = this.theme ?? pageTheme(this.host);
    const narrow = root.clientWidth > 0 && root.clientWidth < NARROWEST_WIDE;
    Object.assign(root.dataset, { theme, narrow });
    for (const [name, colour] of Object.entries(this.themes[theme])) root.style.setProperty(`--cv-${name}`, colour);
    this.show.arrange(narrow, this.themes[theme]);
  }

  refresh() {
    this.#arrange();
    this.render();
  }

  render() {
    const { at, playing, goal } = this.playback;
    const { status, position } = this.show.draw(at);
    this.controls.show(status, position);
    Object.assign(this.root.dataset, { playing, moving: goal !== null, at });
  }

  /** Plays `data` in this player's place, until the viewer goes back. */
  open(data) {
    if (this.opened) return;
    const swap = (from, to) => {
      const full = document.fullscreenElement === from;
      [from.hidden, to.hidden] = [true, false];
      to.focus({ preventScroll: true });
      return full ? document.exitFullscreen().then(() => to.requestFullscreen()) : Promise.resolve();
    };
    const back = () => {
      const { opened } = this;
      this.opened = null;
      swap(opened.root, this.root).finally(() => opened.remove());
    };
    this.playback.seek(this.playback.at);
    this.opened = new Player(this.host, { ...data, view: { ...data.view, theme: this.theme } }, back);
    swap(this.root, this.opened.root);
  }

  remove() {
    this.opened?.remove();
    this.playback.stop();
    this.unwatch();
    this.root.remove();
  }

  #switchTheme() {
    this.theme = this.root.dataset.theme === "dark" ? "light" : "dark";
    this.refresh();
  }

  #switchFullScreen() {
    if (document.fullscreenElement === this.root) document.exitFullscreen();
    else this.root.requestFullscreen?.().then(() => this.root.focus());
  }

  press(event) {
    const { playback, controls } = this;
    const action = {
      " ": () => playback.toggle(),
      k: () => playback.toggle(),
      ArrowRight: () => playback.next(),
      PageDown: () => playback.next(), // what a presenter's clicker sends
      ArrowLeft: () => playback.previous(),
      PageUp: () => playback.previous(),
      Home: () => playback.seek(0),
      End: () => playback.seek(playback.end),
      "+": () => controls.changeSpeed(1),
      "=": () => controls.changeSpeed(1),
      "-": () => controls.changeSpeed(-1),
      f: () => this.#switchFullScreen(),
      t: () => this.#switchTheme(),
      ...this.show.keys,
      ...(this.back && !this.show.selected && { Escape: this.back }),
    }[event.key];
    const shortcut = (event.ctrlKey || event.metaKey || event.altKey) && !event.getModifierState("AltGraph");
    // Shift+Enter, Ctrl+S and the like remain the notebook's.
    const notebooks = shortcut || event.key === "Shift" || (event.key === "Enter" && (event.shiftKey || !action));
    this.root.toggleAttribute(KEEP_KEYS, !notebooks);
    const meantForControl = [" ", "Enter"].includes(event.key) && event.target.matches("button, select");
    if (!action || notebooks || meantForControl) return;
    event.preventDefault();
    event.stopPropagation();
    action();
  }
}

/** For a page that holds nothing else, so that the keys work without a click. */
export function mountAsPage(host, data) {
  const player = new Player(host, data);
  document.addEventListener(
    "keydown",
    (event) => host.contains(event.target) || (player.opened ?? player).press(event),
  );
}

/** For a host that may stay hidden for good. */
export function mountWhenSeen(host, data) {
  const seen = new ResizeObserver(() => {
    if (!host.clientWidth) return;
    seen.disconnect();
    requestAnimationFrame(() => mount(host, data));
  });
  seen.observe(host);
}

/** Puts a player at the end of `host`, and returns a function that removes it. */
export function mount(host, data) {
  const player = new Player(host, data);
  return () => player.remove();
}
