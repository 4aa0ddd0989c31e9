// The Rules page: what the shop pins, boosts, buries and hides, and the editor of one rule.

import { drafts } from "../editing/documents.js";
import { editor } from "../editing/editor.js";
import { preview, recentShoppers } from "../editing/preview.js";
import { call, find } from "../parts/api.js";
import { fill, h } from "../parts/dom.js";
import { field, menu } from "../parts/fields.js";
import { plural } from "../parts/format.js";
import { badge, linkList, pageHead } from "../parts/layout.js";
import { empty } from "../parts/states.js";
import { ruleFault, ruleForm } from "./form.js";
import { ruleDescriber, stateBadge } from "./words.js";

const PAGE = "#/rules";

export const rulesPage = (visit) => (visit.name || visit.query.has("new") ? edit(visit) : list());

async function list() {
  const { merchandising: rules } = await call("GET", "merchandising");
  const describe = await ruleDescriber(rules);
  const row = (rule) => {
    const [href, warnings] = [`${PAGE}/${rule.name}`, rule.warnings.length];
    const badges = [
      drafts.has(href) && badge("Not saved", "warn"),
      warnings && badge(plural(warnings, "warning"), "warn"),
      stateBadge(rule),
    ];
    return { href, title: rule.name, about: describe(rule), badges };
  };
  const examples = "Pin a gift set for December, boost your own brand, or hide clearance stock.";
  return [
    pageHead({
      title: "Rules",
      about: "A rule pins, boosts, buries or hides products, in some placements or in all.",
      actions: h("a.button.primary", { href: `${PAGE}?new` }, "New rule"),
    }),
    rules.length ? linkList(rules.map(row)) : empty("No rules yet", examples),
  ];
}

async function edit({ name, signal }) {
  const [stored, facets, { placements }, shoppers] = await Promise.all([
    name ? find(`merchandising/${name}`) : null,
    call("GET", "facets"),
    call("GET", "placements"),
    recentShoppers(),
  ]);
  if (name && !stored)
    return empty("There is no such rule", h("a", { href: PAGE }, "See them all"));

  const describe = await ruleDescriber(stored ? [stored] : []);
  const kind = {
    route: "merchandising",
    page: PAGE,
    title: "Rules",
    noun: "rule",
    nameHint: "For you to know it by, such as winter-sale.",
    blank: { action: "pin", items: {} },
    summary: stored && describe(stored),
    describe,
    form: (rule) =>
      ruleForm(
        rule,
        facets,
        placements.map((placement) => placement.name),
      ),
    fault: ruleFault,
    preview: ({ body }) => rulePreview(name ?? "this-rule", body, placements, { signal, shoppers }),
    removal: { label: "Delete", message: "is deleted.", past: "Deleted." },
  };
  return editor(kind, stored);
}

/** The preview of one of the placements that the rule applies to, as if its dates had come. */
function rulePreview(name, rule, placements, options) {
  const shown = { name: "home" };
  const controls = h("div");
  const offered = () => {
    const own = placements.filter((placement) => rule.placements.includes(placement.name));
    return own.length ? own : placements;
  };
  const offerPlacements = () => {
    const names = offered().map((placement) => placement.name);
    if (!names.includes(shown.name)) shown.name = names[0];
    fill(
      controls,
      field(
        "Placement",
        menu(
          shown,
          "name",
          names.map((one) => [one, one]),
        ),
      ),
    );
  };
  const plan = () => {
    const { from, until, ...undated } = rule;
    const notes = [
      (from || until) && "Shown as if within the rule’s dates.",
      Object.keys(rule.when ?? {}).length && "The rule acts only if the page’s product matches.",
    ];
    return {
      fault: ruleFault(undated),
      placement: placements.find((placement) => placement.name === shown.name),
      draft: { merchandising: { [name]: undated } },
      note: notes.filter(Boolean).join(" "),
    };
  };
  offerPlacements();
  const { element, refresh } = preview({ ...options, plan, controls });
  return {
    element,
    refresh() {
      offerPlacements();
      refresh();
    },
  };
}
