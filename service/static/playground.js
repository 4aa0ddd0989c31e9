// The playground: a made-up shopper's history, and everything that follows from it.

import { call } from "./playground-api.js";
import { chip, product, titleOf } from "./playground-cards.js";
import { $, h, newestOnly, refill } from "./playground-dom.js";
import { Shelf, modelMenus, pageOf } from "./playground-shelf.js";

const CARDS = 6;
const ROWS = 10;
const FOUND = 30;
const MAX_COLUMNS = 4;

const history = []; // of {item, type}, oldest first
const columns = []; // of {shelf, refresh}
let refreshWidgets = null;
let bundle = null; // the answer of /models
let added = null; // the last product made here: {item, shelf, refresh}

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
  const shown = isComparing() ? columns.map((column) => column.refresh()) : [refreshWidgets()];
  await Promise.all([...shown, added?.refresh?.()]);
  markProducts();
}

function markProducts() {
  for (const entry of document.querySelectorAll("li[data-item-id]")) {
    entry.classList.toggle("fresh", entry.dataset.itemId === added?.item.item_id);
  }
  const listed = columns.flatMap((column) => [...column.shelf.list.children]);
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

/** The shopper, as every request describes them. */
function shopper() {
  const entries = history.map(({ item, type }) => ({ item_id: item.item_id, event_type: type }));
  return { history: entries, explain: true, ...filter() };
}

/** The widgets are one page, about the last product of the history. */
function buildWidgets() {
  const menus = modelMenus(bundle.models, { model: "auto" }, refresh);
  const latest = () => history.at(-1)?.item;
  const cart = () => history.filter(({ type }) => type === "cart").map(({ item }) => item.item_id);
  const placement = (name, fields) => ({ name, k: CARDS, ...fields });
  const aboutLatest = (name, heading, hint) =>
    latest()
      ? { title: `${heading} ${titleOf(latest())}`, placement: placement(name) }
      : { title: `${heading} the last product`, hint };
  const home = () => ({ title: "For you", placement: placement("home", menus.fields()) });
  const others = [
    () => aboutLatest("similar", "Similar to", "Click a product to see others like it."),
    () =>
      cart().length
        ? { title: "Goes with the cart", placement: placement("cart") }
        : aboutLatest("complements", "Goes with", "Click a product to see what goes with it."),
    () => ({ title: "Trending", placement: placement("trending") }),
  ];
  const shelves = [
    shelf({ plan: home, controls: menus.controls }),
    ...others.map((plan) => shelf({ plan })),
  ];
  refreshWidgets = pageOf(shelves, () => ({
    ...shopper(),
    ...(latest() && { item_ids: [latest().item_id] }),
    ...(cart().length && { cart: cart() }),
  }));
  $("#widgets").append(...shelves.map(({ element }) => element));
}

/** Adds a column to the comparison: auto, then EAGER with each merge, then the other models. */
function addColumn() {
  const choices = ["auto", "eager", "eager", ...bundle.models.filter((m) => !/^(auto|eager)$/.test(m))]
    .map((model, place) => ({ model, merge: place === 2 ? "confidence" : "sum" }))
    .filter(({ model }) => bundle.models.includes(model));
  const menus = modelMenus(bundle.models, choices[columns.length % choices.length], refresh);
  const remove = h("button", { ariaLabel: "Remove this column" }, "×");
  const list = shelf({
    shape: "row",
    controls: [...menus.controls, remove],
    plan: () => ({
      title: Object.values(menus.fields()).join(" · "),
      placement: { name: "home", k: ROWS, ...menus.fields() },
    }),
  });
  const column = { shelf: list, refresh: pageOf([list], shopper) };
  remove.onclick = () => {
    columns.splice(columns.indexOf(column), 1);
    list.element.remove();
    refresh();
    $("#add-column").focus();
  };
  columns.push(column);
  $("#columns").append(list.element);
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
  if (items.length) {
    const [title, placement] = [`Similar to ${titleOf(items[0])}`, { name: "similar", k: CARDS }];
    added.shelf = shelf({ plan: () => ({ title, placement }) });
    added.refresh = pageOf([added.shelf], () => ({ item_ids: [items[0].item_id], ...filter() }));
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
