// The bar under the picture: play, step, scrub and speed.
import { dress, element, iconButton, setText } from "./dom.js";

const SPEEDS = [0.25, 0.5, 1, 2, 4];
const SLIDER_STEPS = 10000;
const MOST_NOTCHES = 64;

export class Controls {
  constructor(playback) {
    this.playback = playback;
    this.play = iconButton("play", "Play", "space", () => playback.toggle());
    this.play.classList.add("cv-play");
    this.slider = element("input", "", { type: "range", min: 0, max: SLIDER_STEPS, "aria-label": "Position" });
    this.slider.addEventListener("input", () => playback.seek(this.#snapped(this.slider.valueAsNumber / SLIDER_STEPS)));
    this.notches = element("div", "cv-notches", { "aria-hidden": "true" });
    this.speed = element("select", "", { "aria-label": "Speed", title: "Speed (+ and -)" });
    this.speed.append(...SPEEDS.map((speed) => new Option(`${speed}×`, speed, speed === 1, speed === 1)));
    this.speed.addEventListener("change", () => this.changeSpeed(0));
    this.status = element("span", "cv-status");
    this.node = element(
      "div",
      "cv-controls",
      {},
      iconButton("previous", "Previous step", "←", () => playback.previous()),
      this.play,
      iconButton("next", "Next step", "→", () => playback.next()),
      element("div", "cv-scrubber", {}, this.notches, this.slider),
      this.status,
      this.speed,
    );
  }

  changeSpeed(by) {
    this.speed.selectedIndex = Math.min(Math.max(this.speed.selectedIndex + by, 0), SPEEDS.length - 1);
    this.playback.speed = SPEEDS[this.speed.selectedIndex];
  }

  /** The ends of steps attract the handle, so that they are easy to land on. */
  #snapped(share) {
    const { track, end } = this.playback;
    const at = share * end;
    return track.rests && Math.abs(at - Math.round(at)) < Math.min(0.01 * end, 0.5) ? Math.round(at) : at;
  }

  /** `position` is for screen readers. */
  show(status, position) {
    const { at, end, playing, track } = this.playback;
    if (playing !== this.playing) dress(this.play, playing ? "pause" : "play", playing ? "Pause" : "Play", "space");
    if (track !== this.track) this.#notch(track, end);
    Object.assign(this, { playing, track });
    this.slider.value = end ? (at / end) * SLIDER_STEPS : 0;
    this.slider.style.setProperty("--cv-played", end ? at / end : 0);
    if (position !== this.slider.getAttribute("aria-valuetext")) this.slider.setAttribute("aria-valuetext", position);
    setText(this.status, status);
  }

  #notch({ stops, halt, smooth }, end) {
    const notches = stops.filter((stop) => end && !smooth && (stops.length <= MOST_NOTCHES || stop === halt));
    this.notches.replaceChildren(
      ...notches.map((stop) => element("i", stop === halt ? "cv-halt" : "", { style: `left:${(stop / end) * 100}%` })),
    );
    for (const control of this.node.querySelectorAll("button, input")) control.disabled = !end;
  }
}
