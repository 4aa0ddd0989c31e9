// The Models page: the trained bundles, their age, and how well each model did on held-out events.

import { call } from "../parts/api.js";
import { h } from "../parts/dom.js";
import { NONE, ago, count, figure, moment, percent, plural, sentence } from "../parts/format.js";
import { badge, notice, pageHead, panel, table, tiles, withBar } from "../parts/layout.js";
import { empty } from "../parts/states.js";

const [RECALL, NDCG, MARGIN] = ["recall@10", "ndcg@10", "ndcg@10_margin"];

export async function modelsPage({ name }) {
  const { bundles } = await call("GET", "bundles");
  const shown = bundles.find((bundle) => (name ? bundle.version === name : bundle.active));
  if (!shown)
    return empty("There is no such bundle", h("a", { href: "#/models" }, "See the active one"));
  const about =
    "Each training makes a bundle of models. One bundle is active, and makes every list.";
  return [
    pageHead(
      shown.active
        ? { title: "Models", about }
        : { title: shown.version, badge: badge("Not active"), back: ["Models", "#/models"] },
    ),
    shown.problem ? notice("wrong", h("p", {}, shown.problem)) : headline(shown),
    remarks(shown),
    shown.started_at && accuracyPanel(shown),
    bundlePanel(bundles),
  ];
}

function headline({ started_at: started, events_until: until, validation }) {
  const [auto, popular] = [validation.auto?.[RECALL], validation.popular?.[RECALL]];
  const beside = popular !== undefined && `Bestsellers alone: ${percent(popular)}`;
  return tiles([
    { label: "Trained", value: ago(started), note: moment(started) },
    {
      label: "Newest event it learnt",
      value: until ? ago(until) : NONE,
      note: until && moment(until),
    },
    { label: "Next product in the top ten", value: percent(auto), note: beside },
  ]);
}

function remarks({ notes, cut_stages: cut }) {
  const cutShort = `Training ran out of time in: ${cut.join("; ")}. More minutes may give better lists.`;
  return [
    cut.length > 0 && notice("warn", h("p", {}, cutShort)),
    notes.length > 0 &&
      notice(
        "neutral",
        notes.map((note) => h("p", {}, sentence(note))),
      ),
  ];
}

function accuracyPanel({ validation, used_by_auto: used }) {
  const title = "Accuracy";
  const rows = Object.entries(validation).map(([name, figures]) => ({ name, ...figures }));
  if (!rows.length)
    return panel({ title }, h("p.quiet", {}, "There were too few events to measure it."));
  rows.sort((a, b) => b[NDCG] - a[NDCG]);
  const best = Math.max(...rows.map((row) => row[RECALL]));
  const role = (name) =>
    name === "auto" ? badge("The default", "accent") : used.includes(name) && badge("In auto");
  const margin = (row) => MARGIN in row && h("span.quiet.minor", {}, ` ±${figure(row[MARGIN])}`);
  const columns = [
    { label: "Model", cell: ({ name }) => h("span.line", {}, h("b", {}, name), role(name)) },
    {
      label: "In the top ten (recall)",
      cell: (row) => withBar(percent(row[RECALL]), row[RECALL] / best),
      isNumber: true,
    },
    {
      label: "Near the top (NDCG)",
      cell: (row) => [figure(row[NDCG]), margin(row)],
      isNumber: true,
    },
  ];
  const about =
    `How well each model foresaw the latest events of ${plural(rows[0].cases, "shopper")}, which were ` +
    "kept from it. Only an experiment tells which sells more.";
  return panel({ title, about }, table(title, columns, rows));
}

function bundlePanel(bundles) {
  const name = ({ version, active, problem }) =>
    h(
      "span.line",
      {},
      h("a", { href: `#/models/${version}` }, version),
      active && badge("Active", "good"),
      problem && badge("Cannot be used", "wrong"),
    );
  const columns = [
    { label: "Bundle", cell: name },
    { label: "Trained", cell: (bundle) => (bundle.started_at ? ago(bundle.started_at) : NONE) },
    { label: "Models", cell: (bundle) => bundle.models.join(", "), isMinor: true },
    {
      label: "NDCG of auto",
      cell: (bundle) => figure(bundle.validation.auto?.[NDCG]),
      isNumber: true,
    },
    {
      label: "Size",
      cell: (bundle) => `${count(bundle.bytes / 1e6)} MB`,
      isNumber: true,
      isMinor: true,
    },
  ];
  const commands = ["tandem train", "tandem models rollback"].map((text) => h("code", {}, text));
  const about = [
    "On the server, ",
    commands[0],
    " makes a new one, and ",
    commands[1],
    " returns to the one before.",
  ];
  return panel({ title: "Bundles", about }, table("Bundles", columns, bundles));
}
