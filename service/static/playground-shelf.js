// Lists of recommendations: a shelf shows one placement, and a page asks for its shelves together.

import { call, showCurl } from "./playground-api.js";
import { product } from "./playground-cards.js";
import { h, newestOnly, refill } from "./playground-dom.js";

const MERGING_MODELS = ["auto", "eager"];

/** One placement's heading, controls and products. */
export class Shelf {
  /** `plan()` gives the `title`, and a `placement` to ask for, or a `hint` for when it is empty. */
  constructor({ plan, history, onPick, shape = "card", controls = [] }) {
    Object.assign(this, { plan, history, onPick, shape });
    this.title = h("h2", { tabIndex: -1 });
    this.timing = h("code.quiet");
    this.note = h("p.hint");
    this.list = h(`ol.${shape}s`);
    this.curl = h("button", {}, "Copy as curl");
    const actions = h("div.actions", {}, ...controls, this.curl);
    const head = h("div.head", {}, this.title, this.timing, actions);
    this.element = h("section.shelf", {}, head, this.note, this.list);
  }

  showLoading({ title, placement }, request) {
    this.title.textContent = title;
    this.curl.hidden = !placement;
    this.curl.onclick = () => showCurl("page", request);
    this.element.dataset.placement = placement?.name ?? "";
    this.element.ariaBusy = "true";
  }

  show(items, note, timing) {
    this.timing.textContent = timing;
    this.note.textContent = items.length ? "" : note;
    refill(
      this.list,
      items.map((item) => product(this.shape, item, this.onPick, this.history)),
    );
    this.element.ariaBusy = "false";
  }
}

/**
 * Gives a function that refreshes these shelves in one call of POST /page, so that no product is on
 * two of them. `context()` gives the fields that they share.
 */
export function pageOf(shelves, context) {
  return newestOnly(async (isNewest) => {
    const plans = shelves.map((shelf) => shelf.plan());
    const placements = plans.map((plan) => plan.placement).filter(Boolean);
    const request = { ...context(), placements };
    shelves.forEach((shelf, place) => shelf.showLoading(plans[place], request));
    const started = performance.now();
    const { lists, error } = await call("POST", "page", request).catch((error) => ({ error }));
    if (!isNewest()) return;
    const milliseconds = Math.round(performance.now() - started);
    shelves.forEach((shelf, place) => {
      const { placement, hint = "No product is eligible." } = plans[place];
      const list = lists?.[placements.indexOf(placement)];
      const timing = list ? `${list.placement} · ${milliseconds} ms` : "";
      shelf.show(list?.items ?? [], error?.message ?? hint, timing);
    });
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
