// The Placements page: every slot of the shop, and the editor of one.

import { bodyOf, drafts } from "../editing/documents.js";
import { editor } from "../editing/editor.js";
import { preview, recentShoppers } from "../editing/preview.js";
import { call, find } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { plural } from "../parts/format.js";
import { badge, linkList, notice, pageHead } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { formChoices, placementForm } from "./form.js";
import { placementInWords, settingsInWords } from "./words.js";

const PAGE = "#/placements";
const RESET = {
  label: "Reset to defaults",
  message: "has its defaults again.",
  past: "The defaults.",
};
const DELETE = { label: "Delete", message: "is deleted.", past: "Deleted." };

export const placementsPage = (visit) =>
  visit.name || visit.query.has("new") ? edit(visit) : list();

/** A function that gives the running experiment of a placement, if it has one. */
async function experimentFinder() {
  const { experiments } = await call("GET", "experiments");
  const running = experiments.filter((one) => one.status === "running");
  return (name) => running.find((one) => one.placements.includes(name));
}

async function list() {
  const [{ placements }, experimentOf] = await Promise.all([
    call("GET", "placements"),
    experimentFinder(),
  ]);
  const row = (placement) => {
    const [href, warnings] = [`${PAGE}/${placement.name}`, placement.warnings.length];
    const badges = [
      drafts.has(href) && badge("Not saved", "warn"),
      warnings && badge(plural(warnings, "warning"), "warn"),
      experimentOf(placement.name) && badge("In an experiment", "accent"),
    ];
    return { href, title: placement.name, about: placementInWords(placement), badges };
  };
  return [
    pageHead({
      title: "Placements",
      about: "A placement is a slot on a page or in an e-mail. Choose one to change what it shows.",
      actions: h("a.button.primary", { href: `${PAGE}?new` }, "New placement"),
    }),
    linkList(placements.map(row)),
  ];
}

async function edit({ name, signal }) {
  const [stored, choices, shoppers, experimentOf] = await Promise.all([
    name ? find(`placements/${name}`) : null,
    formChoices(),
    recentShoppers(),
    experimentFinder(),
  ]);
  if (name && !stored)
    return empty("There is no such placement", h("a", { href: PAGE }, "See them all"));

  const plan = ({ body }) => {
    const shownAs = name ?? "new-placement"; // what is being typed may not be a valid name yet
    const draft = { placements: { [shownAs]: body } };
    return { placement: { ...body, name: shownAs }, draft, isNew: !stored };
  };
  const isBuiltIn = choices.builtIn.includes(name);
  const kind = {
    route: "placements",
    page: PAGE,
    title: "Placements",
    noun: "placement",
    nameHint: "The shop’s pages ask for it by this name, such as footer-picks.",
    blank: bodyOf(choices.strategies.for_you),
    summary: stored && placementInWords(stored),
    describe: settingsInWords,
    form: (body) => placementForm(body, choices),
    fault: () => null,
    preview: (draft) => preview({ signal, shoppers, plan: () => plan(draft) }),
    removal: isBuiltIn ? RESET : DELETE,
    notice: experimentNotice(experimentOf(name)),
  };
  return editor(kind, stored);
}

function experimentNotice(experiment) {
  if (!experiment) return null;
  const link = h("a", { href: `#/experiments/${experiment.name}` }, experiment.name);
  const effect =
    " is running here. A change reaches its control and its variants, and blurs the result.";
  return notice("accent", h("p", {}, "The experiment ", link, effect));
}
