// A step's player that its kernel keeps replacing, as sliders move. Above it goes what makes a setting impossible.
import { element } from "./dom.js";
import { mount } from "./player.js";

export function renderLive({ model, el }) {
  const problem = element("p", "cv-problem tex2jax_ignore mathjax_ignore", { role: "alert" });
  const host = element("div", "cv-live", {}, problem);
  el.append(host);
  let [remove, answer, shown] = [null, null, ""];

  const fetch = (call) =>
    new Promise((resolve) => {
      answer = resolve;
      model.send({ call, frame: model.get("frame") });
    });
  // An answer about a step that has since been replaced is dropped.
  const answered = (reply) => reply.frame === model.get("frame") && answer?.(reply);

  function show() {
    problem.textContent = model.get("problem");
    if (shown !== model.get("_data")) {
      shown = model.get("_data");
      remove?.();
      remove = mount(host, { ...JSON.parse(shown), fetch });
    }
    host.dataset.frame = model.get("frame");
  }

  model.on("msg:custom", answered);
  model.on("change:frame", show);
  show();
  return () => remove();
}
