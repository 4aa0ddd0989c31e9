// One list of recommendations, with its request, its timing and its choice of model.

import { call, showCurl } from "./playground-api.js";
import { product } from "./playground-cards.js";
import { h, newestOnly, refill } from "./playground-dom.js";

const MERGING_MODELS = ["auto", "eager"];

export class Shelf {
  #request = null;

  /** `plan()` gives the `title`, and either a request's `body` or a `hint` to show in its place. */
  constructor({ route, plan, history, onPick, shape = "card", controls = [] }) {
    Object.assign(this, { route, plan, history, onPick, shape });
    this.title = h("h2", { tabIndex: -1 });
    this.timing = h("code.quiet");
    this.note = h("p.hint");
    this.list = h(`ol.${shape}s`);
    this.curl = h("button", { onclick: () => showCurl(route, this.#request) }, "Copy as curl");
    const actions = h("div.actions", {}, ...controls, this.curl);
    const head = h("div.head", {}, this.title, this.timing, actions);
    this.element = h("section.shelf", {}, head, this.note, this.list);
    this.element.dataset.route = route;
  }

  refresh = newestOnly(async (isNewest) => {
    const { title, body, hint } = this.plan();
    this.title.textContent = title;
    this.#request = body;
    this.curl.hidden = !body;
    this.element.ariaBusy = "true";
    let [items, note, timing] = [[], hint, ""];
    if (body) {
      try {
        const started = performance.now();
        const answer = await call("POST", this.route, body);
        timing = `/${this.route} · ${Math.round(performance.now() - started)} ms`;
        items = answer.items;
        note = items.length ? "" : "No product is eligible.";
      } catch (error) {
        note = error.message;
      }
    }
    if (!isNewest()) return;
    this.timing.textContent = timing;
    this.note.textContent = note;
    refill(
      this.list,
      items.map((item) => product(this.shape, item, this.onPick, this.history)),
    );
    this.element.ariaBusy = "false";
  });
}

/** Menus for the model and the merge. `fields()` gives the choice as a request's fields. */
export function modelMenus(models, initial, onchange) {
  const menu = (ariaLabel, names, chosen) =>
    h("select", { ariaLabel }, ...names.map((name) => new Option(name, name, false, name === chosen)));
  const model = menu("Model", models, initial.model);
  const merge = menu("Merge", ["sum", "confidence"], initial.merge);
  model.onchange = merge.onchange = onchange;
  return {
    controls: [model, merge],
    fields() {
      merge.hidden = !(models.includes("eager") && MERGING_MODELS.includes(model.value));
      return { model: model.value, ...(!merge.hidden && { merge: merge.value }) };
    },
  };
}
