// The Overview page: choosing the days and the placement to report on.

import { call, download } from "../parts/api.js";
import { itemsById } from "../parts/catalogue.js";
import { toast } from "../parts/dialog.js";
import { afterPause, fill, h } from "../parts/dom.js";
import { menu, switcher, textInput } from "../parts/fields.js";
import { sentence } from "../parts/format.js";
import { pageHead } from "../parts/layout.js";
import { region } from "../parts/states.js";
import { figures } from "./figures.js";

const PERIODS = [
  [7, "7 days"],
  [14, "14 days"],
  [30, "30 days"],
  [90, "90 days"],
  [0, "Dates"],
];
const TOP_PRODUCTS = 10;

const chosen = { days: 14, from: undefined, to: undefined, placement: undefined };

export async function overviewPage({ signal }) {
  const placements = h("span");
  const dates = h("span.inline", { hidden: chosen.days > 0 });
  const report = region(signal, async () => {
    const reports = await readReports();
    // A control that is drawn again loses the keyboard.
    if (!placements.contains(document.activeElement)) fill(placements, placementMenu(reports));
    if (!dates.contains(document.activeElement)) fill(dates, dateInputs(reports.days));
    return figures(reports, chosen.placement);
  });
  const refreshSoon = afterPause(report.refresh, 400); // a year is typed digit by digit
  const oninput = ({ target }) => {
    dates.hidden = chosen.days > 0;
    if (target.type === "date") refreshSoon();
    else report.refresh();
  };
  const period = switcher("Period", chosen, "days", PERIODS);
  return [
    pageHead({
      title: "Overview",
      about: "What shoppers clicked in Tandem’s lists, and then bought.",
      actions: h("button", { onclick: downloadCsv }, "Download CSV"),
    }),
    h("div.line", { oninput }, period, dates, placements),
    report.element,
  ];
}

function reportPath(fields) {
  const { days, from, to, placement } = chosen;
  const all = Object.entries({ ...(days ? { days } : { from, to }), placement, ...fields });
  return `reports?${new URLSearchParams(all.filter(([, value]) => value !== undefined))}`;
}

async function readReports() {
  const read = (fields) => call("GET", reportPath(fields));
  const [days, placements, products, sources] = await Promise.all([
    read({ by: "day" }),
    read({ by: "placement", sort: "revenue", placement: undefined }),
    read({ by: "item", sort: "revenue", limit: TOP_PRODUCTS }),
    read({ by: "source", sort: "revenue", limit: TOP_PRODUCTS }),
  ]);
  const items = await itemsById(products.rows.map((row) => row.item));
  return { days, placements, products, sources, items };
}

function placementMenu({ placements }) {
  const names = placements.rows.map((row) => row.placement).sort();
  const options = [[undefined, "All placements"], ...names.map((name) => [name, name])];
  return menu(chosen, "placement", options, { ariaLabel: "Placement" });
}

/** They start from the days on show, which only the service knows: it has the shop's time zone. */
function dateInputs({ from, to }) {
  Object.assign(chosen, { from, to });
  const input = (key, ariaLabel) => textInput(chosen, key, { type: "date", ariaLabel });
  return [input("from", "First day"), "to", input("to", "Last day")];
}

function downloadCsv() {
  const path = reportPath({ by: "placement,day", format: "csv" });
  download(path, "tandem-report.csv").catch((error) => toast(sentence(error.message)));
}
