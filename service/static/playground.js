// The playground: a made-up shopper's history, and everything that follows from it.

import { call } from "./playground-api.js";
import { chip, product, titleOf } from "./playground-cards.js";
import { $, h, newestOnly, refill } from "./playground-dom.js";
import { Shelf, modelMenus } from "./playground-shelf.js";

const CARDS = 6;
const ROWS = 10;
const FOUND = 30;
const MAX_COLUMNS = 4;

const history = []; // of {item, type}, oldest first
const widgets = [];
const columns = [];
let bundle = null; // the answer of /models
let added = null; // the last product made here: {item, shelf}

const filter = () => ($("#only-cold").checked ? { filter: { only_cold: true } } : {});
const isComparing = () => $("[name=view]:checked").value === "compare";
const shelf = (options) => new Shelf({ history, onPick: pick, ...options });

/** Runs an action, and shows its failure where the user will see it. */
async function attempt(action, where = $("#problem")) {
  try {
    await action();
    where.textContent = "";
  } catch (error) {
    where.textContent = error.message;
  }
}

function pick(item) {
  history.push({ item, type: $("#event-type").value });
  $("#announcement").textContent = `${titleOf(item)} is in the history.`;
  refresh();
}

function forget(start, count) {
  history.splice(start, count);
  refresh();
}

async function refresh() {
  refill($("#history"), history.map((entry, place) => chip(entry, () => forget(place, 1))));
  $("#no-history").hidden = history.length > 0;
  $("#clear").hidden = history.length === 0;
  $("#widgets").hidden = isComparing();
  $("#compare").hidden = !isComparing();
  $("#add-column").disabled = columns.length >= MAX_COLUMNS;
  const shown = isComparing() ? columns : widgets;
  await Promise.all([...shown, added?.shelf].map((one) => one?.refresh()));
  markProducts();
}

function markProducts() {
  for (const entry of document.querySelectorAll("li[data-item-id]")) {
    entry.classList.toggle("fresh", entry.dataset.itemId === added?.item.item_id);
  }
  const listed = columns.flatMap((column) => [...column.list.children]);
  for (const entry of listed) {
    const listings = listed.filter((other) => other.dataset.itemId === entry.dataset.itemId);
    entry.classList.toggle("alone", columns.length > 1 && listings.length === 1);
  }
}

const search = newestOnly(async (isNewest) => {
  const query = new URLSearchParams({ q: $("#search").value.trim(), limit: FOUND });
  const { items } = await call("GET", `items?${query}`);
  if (!isNewest()) return;
  $("#found-note").textContent = items.length ? "" : "No product matches.";
  refill($("#found"), items.map((item) => product("row", item, pick)));
  markProducts();
});

function recommendation(k, menus) {
  const entries = history.map(({ item, type }) => ({ item_id: item.item_id, event_type: type }));
  return { history: entries, k, ...menus.fields(), explain: true, ...filter() };
}

/** The plan of a widget that starts from products. */
function seeded(title, items, hint) {
  const body = { item_ids: items.map((item) => item.item_id), k: CARDS, ...filter() };
  return { title, hint, body: items.length ? body : null };
}

function buildWidgets() {
  const menus = modelMenus(bundle.models, { model: "auto" }, refresh);
  const latest = () => history.slice(-1).map(({ item }) => item);
  const named = (start, items) => `${start} ${items[0] ? titleOf(items[0]) : "the last product"}`;
  const plans = {
    recommend: () => ({ title: "Recommended for you", body: recommendation(CARDS, menus) }),
    similar: () => seeded(named("Similar to", latest()), latest(), "Click a product to see its like."),
    "bought-together"() {
      const cart = history.filter(({ type }) => type === "cart").map(({ item }) => item);
      const title = cart.length ? "Bought with the cart" : named("Bought with", latest());
      return seeded(title, cart.length ? cart : latest(), "Click a product to see what goes with it.");
    },
    trending: () => ({ title: "Trending", body: { k: CARDS, ...filter() } }),
  };
  for (const [route, plan] of Object.entries(plans)) {
    widgets.push(shelf({ route, plan, controls: route === "recommend" ? menus.controls : [] }));
  }
  $("#widgets").append(...widgets.map((widget) => widget.element));
}

/** Adds the most telling model and merge that the comparison does not start with already. */
function addColumn() {
  const choices = ["auto", "eager", "eager", ...bundle.models.filter((m) => !/^(auto|eager)$/.test(m))]
    .map((model, place) => ({ model, merge: place === 2 ? "confidence" : "sum" }))
    .filter(({ model }) => bundle.models.includes(model));
  const menus = modelMenus(bundle.models, choices[columns.length % choices.length], refresh);
  const remove = h("button", { ariaLabel: "Remove this column" }, "×");
  const column = shelf({
    route: "recommend",
    shape: "row",
    controls: [...menus.controls, remove],
    plan: () => ({
      title: Object.values(menus.fields()).join(" · "),
      body: recommendation(ROWS, menus),
    }),
  });
  remove.onclick = () => {
    columns.splice(columns.indexOf(column), 1);
    column.element.remove();
    refresh();
    $("#add-column").focus();
  };
  columns.push(column);
  $("#columns").append(column.element);
}

async function addProduct({ title, brand, category, price }) {
  const item = {
    item_id: `playground-${Date.now().toString(36)}`,
    title,
    brand: brand || null,
    categories: category ? [category] : [],
    price: price === "" ? null : Number(price),
  };
  const started = performance.now();
  await call("POST", "items", { items: [item] });
  $("#product-dialog").close();
  showAdded(item, `“${title}” is in the catalogue.`);
  attempt(() => followProduct(item, started));
}

/** Waits for the product's text vector, then shows it in the list of its nearest neighbour. */
async function followProduct(item, started) {
  while ((await loadBundle()).catalogue.vector_backlog && performance.now() - started < 10_000) {
    await new Promise((resolve) => setTimeout(resolve, 100));
  }
  const { items } = await call("POST", "similar", { item_ids: [item.item_id], k: 1 });
  if (added?.item !== item) return;
  const plan = () => seeded(`Similar to ${titleOf(items[0])}`, items);
  if (items.length) {
    added.shelf = shelf({ route: "similar", plan });
    $("#added").append(added.shelf.element);
  }
  await Promise.all([search(), refresh()]);
}

function showAdded(item, note) {
  added?.shelf?.element.remove();
  added = item && { item };
  $("#added").hidden = !item;
  $("#added-note").textContent = note;
}

async function removeAdded() {
  const { item_id: itemId } = added.item;
  await call("DELETE", `items/${encodeURIComponent(itemId)}`);
  showAdded(null, "");
  history.splice(0, Infinity, ...history.filter(({ item }) => item.item_id !== itemId));
  $("#new-product").focus();
  await Promise.all([loadBundle(), search(), refresh()]);
}

async function loadBundle() {
  bundle = await call("GET", "models");
  const products = bundle.catalogue.products.toLocaleString();
  $("#bundle").textContent = `${products} products in stock · model ${bundle.version}`;
  return bundle;
}

function listen() {
  const [dialog, form] = [$("#product-dialog"), $("#product-dialog form")];
  $("#search").oninput = () => attempt(search);
  $("#results").onchange = refresh;
  $("#remove-added").onclick = () => attempt(removeAdded);
  $("#clear").onclick = () => {
    forget(0, Infinity);
    $("#history-title").focus();
  };
  $("#add-column").onclick = () => {
    addColumn();
    refresh();
  };
  $("#new-product").onclick = () => {
    form.reset();
    dialog.showModal();
  };
  form.elements.cancel.onclick = () => dialog.close();
  form.onsubmit = async (event) => {
    event.preventDefault();
    const fields = Object.fromEntries(new FormData(form));
    event.submitter.disabled = true;
    await attempt(() => addProduct(fields), $(".problem", form));
    event.submitter.disabled = false;
  };
}

attempt(async () => {
  await loadBundle();
  $("#event-type").value = bundle.bare_event_type;
  buildWidgets();
  for (let count = 0; count < 3; count++) addColumn();
  listen();
  await Promise.all([search(), refresh()]);
});
