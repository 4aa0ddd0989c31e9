// A merchandising rule in a merchandiser's words.

import { filterInWords, namedProducts } from "../editing/conditions.js";
import { itemsById, titleOf } from "../parts/catalogue.js";
import { listOf, moment } from "../parts/format.js";
import { badge } from "../parts/layout.js";

export const DEFAULT_BOOST = 1.5;
const NAMED_PRODUCTS = 100; // each takes a call, so further ones show their ids

/** Each action's `[label, what it does]`. */
export const ACTIONS = {
  pin: ["Pin", "Puts them at a fixed place, unless they are sold out or hidden."],
  boost: ["Boost", "Moves them up, where they suit the shopper."],
  bury: ["Bury", "Moves them below the other products."],
  hide: ["Hide", "Never shows them."],
  only: ["Only", "Shows nothing but them."],
};

/** Gives a function that puts any of these rules, or another version of one, into a sentence. */
export async function ruleDescriber(rules) {
  const named = rules.flatMap((rule) => [
    ...namedProducts(rule.items),
    ...namedProducts(rule.when),
  ]);
  const items = await itemsById(named.slice(0, NAMED_PRODUCTS));
  const titles = (itemId) => (items.has(itemId) ? titleOf(items.get(itemId)) : itemId);
  return (rule) => ruleInWords(rule, titles);
}

function ruleInWords(rule, titles) {
  const products = filterInWords(rule.items, titles);
  const deed = {
    pin: `Pin ${products} at place ${rule.position ?? 1}`,
    boost: `Boost ${products} by ×${rule.factor ?? DEFAULT_BOOST}`,
    bury: `Bury ${products}`,
    hide: `Hide ${products}`,
    only: `Show only ${products}`,
  }[rule.action];
  const words = [
    deed,
    rule.placements?.length ? `in ${listOf(rule.placements)}` : "everywhere",
    Object.keys(rule.when ?? {}).length && `on the pages of ${filterInWords(rule.when, titles)}`,
    rule.from && `from ${moment(rule.from)}`,
    rule.until && `until ${moment(rule.until)}`,
  ];
  return words.filter(Boolean).join(" · ");
}

export function stateBadge(rule) {
  if (Date.parse(rule.until) <= Date.now()) return badge("Ended");
  return Date.parse(rule.from) > Date.now()
    ? badge("Scheduled", "accent")
    : badge("Active", "good");
}
