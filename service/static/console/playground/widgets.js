// Four placements as one page, about the last product of the history.

import { titleOf } from "../parts/catalogue.js";
import { h } from "../parts/dom.js";
import { CARDS, Shelf, modelMenus, pageOf } from "./shelf.js";

export function widgets(signal, shopper, models) {
  const menus = modelMenus(models, { model: "auto", merge: "sum" }, () => refresh());
  const placement = (name, fields) => ({ name, k: CARDS, ...fields });
  const aboutLatest = (name, heading, hint) =>
    shopper.latest
      ? { title: `${heading} ${titleOf(shopper.latest)}`, placement: placement(name) }
      : { title: `${heading} the last product`, hint };
  const home = () => ({ title: "For you", placement: placement("home", menus.fields()) });
  const others = [
    () => aboutLatest("similar", "Similar to", "Click a product to see others like it."),
    () =>
      shopper.cart.length
        ? { title: "Goes with the cart", placement: placement("cart") }
        : aboutLatest("complements", "Goes with", "Click a product to see what goes with it."),
    () => ({ title: "Trending", placement: placement("trending") }),
  ];
  const shelves = [
    new Shelf({ plan: home, shopper, controls: menus.controls }),
    ...others.map((plan) => new Shelf({ plan, shopper })),
  ];
  const refresh = pageOf(signal, shelves, () => ({
    ...shopper.request,
    ...(shopper.latest && { item_ids: [shopper.latest.item_id] }),
    ...(shopper.cart.length && { cart: shopper.cart }),
  }));
  return {
    element: h(
      "div.stack",
      { id: "widgets" },
      shelves.map((shelf) => shelf.element),
    ),
    refresh,
  };
}
