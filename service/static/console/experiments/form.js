// The form that starts an experiment.

import { bodyOf, nameField, requireFreeName } from "../editing/documents.js";
import { call } from "../parts/api.js";
import { toast } from "../parts/dialog.js";
import { $, fill, go, h, whileBusy } from "../parts/dom.js";
import {
  changed,
  checkboxes,
  field,
  group,
  menu,
  numberInput,
  pair,
  switcher,
} from "../parts/fields.js";
import { sentence } from "../parts/format.js";
import { pageHead } from "../parts/layout.js";
import { formChoices, placementForm } from "../placements/form.js";
import { METRICS, variantInWords } from "./words.js";

const MAX_VARIANTS = 10;
const LIFTS = [0.02, 0.05, 0.1, 0.2, 0.5].map((lift) => [lift, `${lift * 100}%`]);

// The first variant is the control. With the holdout there, what Tandem earns reads as a gain.
const STARTING_VARIANTS = {
  holdout: [{ name: "holdout", show: false }, { name: "tandem" }],
  settings: [{ name: "control" }, { name: "variant-1" }],
};
const AIMS = [
  ["holdout", "What Tandem earns"],
  ["settings", "The best settings"],
];

export async function newExperiment() {
  const [{ placements }, choices] = await Promise.all([call("GET", "placements"), formChoices()]);
  const draft = { placements: [], variants: [], metric: "conversion", minimum_lift: 0.1 };
  const base = () => placements.find(({ name }) => name === (draft.placements[0] ?? "home"));

  const variants = variantList(draft.variants, base, choices);
  const chosen = { aim: "holdout" };
  const aims = switcher("Find out", chosen, "aim", AIMS);
  const startOver = () => variants.reset(STARTING_VARIANTS[chosen.aim]);
  aims.oninput = startOver;
  startOver();
  const where = checkboxes(
    placements.map(({ name }) => name),
    draft.placements,
  );
  where.oninput = variants.draw;
  const problem = h("p.problem", { role: "alert" });
  const start = h("button.primary", {}, "Start experiment");
  const fields = h(
    "div.stack",
    {},
    nameField(draft, "For you to know it by, such as home-holdout."),
    group("Placements", where),
    group("Find out", aims, variants.element),
    pair(
      field(
        "Decide by",
        menu(draft, "metric", Object.entries(METRICS)),
        "Revenue needs more shoppers.",
      ),
      field(
        "Smallest lift worth finding",
        menu(draft, "minimum_lift", LIFTS),
        "A smaller one takes longer.",
      ),
    ),
  );
  const form = h(
    "form.panel.narrow",
    {},
    fields,
    h("footer", {}, problem, h("div.line", {}, start)),
  );
  form.oninput = () => fill(problem);
  form.onsubmit = (event) => {
    event.preventDefault();
    whileBusy(start, () => begin(draft)).catch((error) => fill(problem, sentence(error.message)));
  };
  const about = "Each shopper keeps one variant. Every order that follows counts, clicked or not.";
  return [
    pageHead({ back: ["Experiments", "#/experiments"], title: "New experiment", about }),
    form,
  ];
}

async function begin({ name, ...body }) {
  const names = body.variants.map((variant) => variant.name);
  const total = body.variants.reduce((sum, variant) => sum + variant.weight, 0);
  if (!body.placements.length) throw new Error("Tick at least one placement.");
  if (new Set(names).size < names.length) throw new Error("Two variants have the same name.");
  if (Math.abs(total - 100) > 0.01)
    throw new Error(`The shares add up to ${+total.toFixed(2)}%, not 100%.`);
  await requireFreeName("experiments", name);
  await call("PUT", `experiments/${name}`, body);
  toast(`${name} is running.`);
  go(`#/experiments/${name}`);
}

/** Edits the array `variants` in place. `base()` is the placement that their settings change. */
function variantList(variants, base, choices) {
  const list = h("ol.variants");
  const add = h("button", { type: "button", onclick: addVariant }, "Add a variant");
  const element = h("div.stack.tight", {}, list, h("p", {}, add));

  function draw() {
    fill(list, variants.map(entry));
    add.hidden = variants.length >= MAX_VARIANTS;
  }

  function shareEvenly() {
    const each = Math.floor(100 / variants.length);
    for (const variant of variants) variant.weight = each;
    variants[0].weight += 100 - each * variants.length;
    draw();
    changed(element);
  }

  function addVariant() {
    let number = variants.length;
    while (variants.some(({ name }) => name === `variant-${number}`)) number++;
    variants.push({ name: `variant-${number}`, show: true, settings: {} });
    shareEvenly();
    $("input", list.lastElementChild).focus();
  }

  function entry(variant, place) {
    const onclick = () => {
      variants.splice(place, 1);
      shareEvenly();
      add.focus();
    };
    const canRemove = place > 0 && variants.length > 2;
    const remove =
      canRemove &&
      h("p", {}, h("button.plain.danger", { type: "button", onclick }, "Remove this variant"));
    const label = place ? `Variant ${place}` : "The control";
    return h(
      "li",
      {},
      h(
        "fieldset.stack.tight",
        {},
        h("legend", {}, label),
        variantFields(variant, base(), choices),
        remove,
      ),
    );
  }

  function reset(starts) {
    variants.splice(0, Infinity, ...starts.map((one) => ({ show: true, settings: {}, ...one })));
    shareEvenly();
  }

  return { element, draw, reset };
}

function variantFields(variant, placement, choices) {
  const shows = menu(variant, "show", [
    [true, "Tandem’s list"],
    [false, "No list (a holdout)"],
  ]);
  const share = numberInput(variant, "weight", {
    min: 0.1,
    max: 99.9,
    step: "any",
    required: true,
  });
  const details = h("div.stack.tight");
  const holdout = "Their lists are empty, so the page can show the shop’s old widget, or nothing.";
  const draw = () =>
    fill(
      details,
      variant.show ? settingsFields(variant, placement, choices) : h("p.quiet", {}, holdout),
    );
  shows.addEventListener("input", () => {
    variant.settings = {};
    draw();
  });
  draw();
  const name = nameField(variant, null, "Variant’s name");
  return [pair(name, field("Share of shoppers, %", share), field("Sees", shows)), details];
}

/** The placement's own form. The variant keeps only what differs from the placement. */
function settingsFields(variant, placement, choices) {
  const own = bodyOf(placement);
  const body = { ...bodyOf(placement), ...structuredClone(variant.settings) };
  const summary = h("p.quiet", {}, variantInWords(variant));
  const form = placementForm(body, choices);
  form.oninput = () => {
    const differs = ([key, value]) => JSON.stringify(value) !== JSON.stringify(own[key]);
    variant.settings = Object.fromEntries(Object.entries(body).filter(differs));
    summary.textContent = variantInWords(variant);
  };
  const details = h("details", {}, h("summary", {}, "Change its settings"), form);
  // The browser cannot point at a wrong field that is folded away.
  form.addEventListener("invalid", () => (details.open = true), true);
  return [summary, details];
}
