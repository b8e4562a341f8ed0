// The ring on the front page plays over and over, until the reader takes the controls.
import { mount } from "./player.js";

const REST_MILLISECONDS = 2500;
const host = document.getElementById("ring");
mount(host, JSON.parse(host.firstElementChild.textContent));

if (!matchMedia("(prefers-reduced-motion: reduce)").matches) {
  const player = host.querySelector(".cv-player");
  const play = () => host.querySelector(".cv-play").click();
  let rest;
  const ending = new MutationObserver(() => {
    clearTimeout(rest);
    if (player.dataset.playing === "false") rest = setTimeout(play, REST_MILLISECONDS);
  });
  play();
  ending.observe(player, { attributeFilter: ["data-playing"] });
  for (const name of ["pointerdown", "focusin"]) {
    host.addEventListener(name, () => {
      ending.disconnect();
      clearTimeout(rest);
    });
  }
}
