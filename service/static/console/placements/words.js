// A placement's settings in a merchandiser's words.

import { filterInWords } from "../editing/conditions.js";
import { plural, roundPercent, sentence } from "../parts/format.js";

/** Each strategy's `[label, what it shows]`. */
export const STRATEGIES = {
  for_you: ["For you", "What this shopper has not found yet; bestsellers for a stranger"],
  similar: ["Similar products", "Substitutes for the page’s product"],
  complements: ["Goes well with", "What goes with the page’s product, or the cart"],
  buy_again: ["Buy again", "The shopper’s own purchases that are due"],
  recently_viewed: ["Recently viewed", "The shopper’s own views, newest first"],
  trending: ["Trending", "What shoppers are looking at and buying now"],
  new_arrivals: ["New arrivals", "The newest products"],
  rank: ["The page’s own products", "A category page’s products, reordered for the shopper"],
};

const PURCHASED = {
  auto: "hides purchases until they are due again",
  all: "hides all purchases",
  none: "shows purchases",
};

const capsInWords = (caps) => Object.entries(caps).map(([group, n]) => `at most ${n} a ${group}`);

const hidingInWords = ({ viewed_minutes: minutes, cart, purchased }) => [
  minutes !== undefined &&
    (minutes ? `hides views for ${plural(minutes, "minute")}` : "shows views"),
  cart !== undefined && `${cart ? "hides" : "shows"} the cart`,
  PURCHASED[purchased],
];

const SETTINGS = {
  strategy: (name) => STRATEGIES[name]?.[0] ?? name,
  about: (about) => (about === "cart" ? "for the cart" : "for the page’s product"),
  k: (k) => plural(k, "product"),
  filter(filter) {
    const { not, ...conditions } = filter;
    if (Object.keys(conditions).length) return `only ${filterInWords(filter)}`;
    return not ? `all ${filterInWords(filter)}` : "any product";
  },
  max_per: (caps) =>
    Object.keys(caps).length ? capsInWords(caps) : "no limit by brand or category",
  diversity: (share) => `variety ${roundPercent(share)}`,
  hide: hidingInWords,
  model: (model) => `the model ${model}`,
  merge: (merge) => `streams merged by ${merge}`,
};

/** Every setting that is given, as for an earlier version or an experiment's variant. */
export function settingsInWords(settings) {
  const given = Object.keys(SETTINGS).filter((key) => key in settings);
  const words = given.flatMap((key) => SETTINGS[key](settings[key])).filter(Boolean);
  return sentence(words.join(" · ") || "the defaults");
}

/** What it shows, and only the settings that narrow that. */
export function placementInWords({ strategy, about, k, filter, max_per: caps, model }) {
  const shows = strategy === "complements" && about === "cart" ? "What goes with the cart" : null;
  const words = [
    shows ?? STRATEGIES[strategy][1],
    strategy !== "rank" && SETTINGS.k(k),
    Object.keys(filter).length && SETTINGS.filter(filter),
    ...capsInWords(caps),
    model !== "auto" && SETTINGS.model(model),
  ];
  return words.filter(Boolean).join(" · ");
}
