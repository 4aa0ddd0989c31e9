// What a placement would show a chosen shopper on a chosen page, before anything is saved.

import { call } from "../parts/api.js";
import { itemsById, searchItems, titleOf } from "../parts/catalogue.js";
import { afterPause, h } from "../parts/dom.js";
import { field, pair, suggesting, textInput } from "../parts/fields.js";
import { listOf, plural } from "../parts/format.js";
import { badge, panel } from "../parts/layout.js";
import { PAST, product, sourceInWords } from "../parts/products.js";
import { empty, region } from "../parts/states.js";
import { productPicker } from "./pickers.js";

const NEEDS_A_PRODUCT = ["similar", "complements"];
const NEEDS_A_SHOPPER = ["buy_again", "recently_viewed"];
const REORDERED = 12; // bestsellers that stand in for a category page's products
const RECALLED = 2; // of the shopper's latest events

const chosen = { userId: undefined, itemIds: [] }; // they follow the user from editor to editor

/** The ids of the shoppers who sent the latest events. The preview can do without them. */
export async function recentShoppers() {
  const status = await call("GET", "status").catch(() => null);
  return [...new Set(status?.events.latest.map((event) => event.user_id).filter(Boolean))];
}

/**
 * `plan()` gives the `placement` to show, the unsaved `draft` as POST /preview takes it, and perhaps
 * a `note`; or only a `fault`, which says why there is nothing to show yet.
 */
export function preview({ signal, shoppers, plan, controls }) {
  const list = region(signal, () => draw(plan()));
  const shopper = textInput(chosen, "userId", { placeholder: "A new visitor", maxLength: 256 });
  const choices = pair(
    controls,
    field("Shopper’s id", suggesting(shopper, shoppers)),
    field("On the page of", productPicker(chosen.itemIds, { most: 1 })),
  );
  choices.oninput = afterPause(list.refresh);
  const about = "It follows the form. Shoppers see nothing until you save.";
  const element = panel({ title: "Preview", about }, choices, list.element);
  element.classList.add("preview");
  return { element, refresh: list.refresh };
}

async function draw({ placement, draft, isNew, note, fault }) {
  if (fault) return empty("Nothing to show yet", fault);
  const [page, shopper] = await Promise.all([pageFor(placement), shopperInWords()]);
  const request = { user_id: chosen.userId, ...page.fields, placements: [placement.name] };
  const [items, live] = await Promise.all([
    listed({ ...request, draft, explain: true }),
    isNew ? null : listed(request),
  ]);
  if (!items.length) return [h("p.quiet.small", {}, shopper), emptyList(placement)];

  const isAdded = (item) => live && !live.some((other) => other.item_id === item.item_id);
  const card = (item) => {
    const rules = (item.reason?.rules ?? []).map((name) => badge(name, "accent"));
    const badges = [isAdded(item) && badge("added", "good"), rules];
    return product("card", item, { badges, notes: [sourceInWords(item.source)] });
  };
  const lines = [shopper, page.note, note, live && difference(items, live)].filter(Boolean);
  return [
    h("p.quiet.small", { role: "status" }, lines.join(" ")),
    h("ol.cards", {}, items.map(card)),
  ];
}

async function listed(request) {
  return (await call("POST", "preview", request)).lists[0].items;
}

/** The request's fields for the page's products, with stand-ins where the user has chosen none. */
async function pageFor({ strategy, about }) {
  const ids = (items) => items.map((item) => item.item_id);
  if (strategy === "rank") {
    const fields = { item_ids: ids(await searchItems("", REORDERED)) };
    return { fields, note: "Bestsellers stand in for the page’s products." };
  }
  const needsOne = NEEDS_A_PRODUCT.includes(strategy) && !chosen.itemIds.length;
  const standIns = needsOne ? await searchItems("", 1) : [];
  const itemIds = [...chosen.itemIds, ...ids(standIns)];
  const fields = about === "cart" && itemIds.length ? { cart: itemIds } : { item_ids: itemIds };
  return { fields, note: standIns[0] && `Shown for ${titleOf(standIns[0])}, a bestseller.` };
}

async function shopperInWords() {
  if (!chosen.userId) return "";
  const { events } = await call("GET", `users/${encodeURIComponent(chosen.userId)}`);
  const latest = events.filter((event) => event.event_type in PAST).slice(-RECALLED);
  if (!latest.length) return "This shopper has no history, so they count as a new visitor.";
  const items = await itemsById(latest.map((event) => event.item_id));
  const deeds = latest.map(
    (event) => `${PAST[event.event_type]} ${titleOf(items.get(event.item_id))}`,
  );
  return `This shopper last ${listOf([...new Set(deeds)])}.`;
}

function difference(items, live) {
  const [now, before] = [items, live].map((list) => list.map((item) => item.item_id));
  const added = now.filter((itemId) => !before.includes(itemId)).length;
  const dropped = before.filter((itemId) => !now.includes(itemId)).length;
  if (added || dropped)
    return `Against the live list: ${plural(added, "product")} in, ${dropped} out.`;
  const isSame = now.every((itemId, place) => itemId === before[place]);
  return isSame ? "The same as the live list." : "The live list’s products, in another order.";
}

function emptyList({ strategy }) {
  const advice = NEEDS_A_SHOPPER.includes(strategy)
    ? "It shows only a shopper’s own products. Choose a shopper who has some."
    : "No product in stock passes the conditions and the rules.";
  return empty("This list is empty", advice);
}
