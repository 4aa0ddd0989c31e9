// Tells Tandem what is added to the cart and removed from it, whichever theme or app does that.
// Paste it as it is under Settings > Customer events. The "Tandem" theme section gives it the
// service's address, and reports views. Orders come by webhook, since anyone could send one from here.

analytics.subscribe("product_added_to_cart", (event) => send("cart", event));
analytics.subscribe("product_removed_from_cart", (event) => send("remove_from_cart", event));

async function send(type, { id, data: { cartLine } }) {
  const [page, customer, guest] = await Promise.all([
    read(browser.sessionStorage, "tandem:pixel"),
    read(browser.localStorage, "tandem:customer"), // gone once they sign out, in any tab
    read(browser.localStorage, "tandem:guest"),
  ]);
  const token = customer ? page?.token : guest?.token;
  if (!page || !token || !cartLine) return;

  const { merchandise, quantity } = cartLine;
  const handle = merchandise.product.url?.match(/\/products\/([^/?#]+)/)?.[1];
  const itemId = merchandise.sku || (handle ? decodeURIComponent(handle) : merchandise.id);
  const event = { event_type: type, item_id: itemId, quantity, event_id: id };
  await fetch(`${page.url}/events`, {
    method: "POST",
    headers: { "Content-Type": "application/json", Authorization: `Bearer ${token}` },
    body: JSON.stringify({ events: [event], refuse_merged: true }),
    keepalive: true,
  }).catch(console.warn);
}

async function read(storage, key) {
  return JSON.parse((await storage.getItem(key)) || "null");
}
