// A product as a card, a row or a chip, with the reason why it was recommended.

import { h } from "./playground-dom.js";
import { safeUrl } from "./tandem.js";

const SIGNALS = {
  popularity: "popularity",
  repeat: "repeat interest",
  text: "similar text",
  recformer: "similar text",
  rules: "what other shoppers did",
};
const SOURCES = {
  popular: "Popular lately",
  trending: "Shoppers are looking at it now",
  repeat: "Already in the history",
  text: "Described in a similar way",
  behavior: "The same shoppers chose it",
  category: "On the same shelf",
  orders: "Often in the same order",
  similar_orders: "Ordered with similar products",
};
const PAST = { view: "viewed", wishlist: "saved", cart: "carted", purchase: "bought" };

export const titleOf = (item) => item.title ?? item.item_id;

function picture(item) {
  // Without a photo, products of one department share a colour, and those of one shelf a shade.
  const path = (item.categories[0] ?? item.brand ?? titleOf(item)).split(" > ");
  const hash = (text) => [...text].reduce((sum, c) => (sum * 31 + c.codePointAt(0)) % 9973, 7);
  const tile = h("span.picture", { ariaHidden: "true" }, h("span", {}, path.at(-1)));
  tile.dataset.initial = [...path.at(-1)][0] ?? "";
  tile.style.setProperty("--hue", (hash(path[0]) * 47 + (hash(path.at(-1)) % 40)) % 360);
  const src = safeUrl(item.image_url);
  if (src) tile.append(h("img", { src, alt: "", loading: "lazy", onerror: (e) => e.target.remove() }));
  return tile;
}

function facts(item) {
  const price = item.price?.toLocaleString(undefined, { minimumFractionDigits: 2 });
  return h("span.facts", {}, h("span.quiet", {}, item.brand), price && h("b", {}, price));
}

function badges(item) {
  return h(
    "span.badges",
    {},
    item.source && h("span.badge.source", { title: "Source" }, item.source.replaceAll("_", " ")),
    ...(item.streams ?? []).map((name) => h("span.badge", { title: "EAGER stream" }, name)),
    item.is_cold && h("span.badge.new", { title: "Training saw no event for it" }, "new"),
    item.in_stock === false && h("span.badge", {}, "sold out"),
  );
}

function reason(item, history) {
  const cause = history.findLast((entry) => entry.item.item_id === item.reason?.item_id);
  if (cause) return `Because you ${PAST[cause.type]} ${titleOf(cause.item)}`;
  return SOURCES[item.source] ?? (item.source && "Fits the history as a whole");
}

/** `shape` is "card" or "row". Clicking it calls `onPick`. */
export function product(shape, item, onPick, history = []) {
  const why = reason(item, history);
  const signals = [...new Set(item.reason?.signals.map((name) => SIGNALS[name] ?? name))];
  const button = h(
    `button.${shape}`,
    { onclick: () => onPick(item), title: item.item_id },
    picture(item),
    h(
      "span.about",
      {},
      h("span.title", {}, titleOf(item)),
      facts(item),
      badges(item),
      why && h("span.reason", {}, why),
      item.reason?.item_id && signals.length && h("span.signals", {}, `By ${signals.join(", ")}`),
    ),
  );
  const entry = h("li", {}, button);
  entry.dataset.itemId = item.item_id;
  return entry;
}

export function chip({ item, type }, onRemove) {
  const remove = h("button", { onclick: onRemove, ariaLabel: `Remove ${titleOf(item)}` }, "×");
  return h("li.chip", {}, h("span.quiet", {}, PAST[type]), h("span.title", {}, titleOf(item)), remove);
}
