// Tandem's browser client: fetches and renders widgets, and sends a shopper's events.
// No method throws or rejects. A failure hides the widget, and goes to `onError`.

const WIDGETS = ["recommend", "similar", "bought-together", "trending"];
const REMEMBERED_CLICKS = 50;

// :where() has no specificity, so that any rule of the shop's wins.
const STYLES = `
:where(.tandem-list) { display: grid; gap: 1rem; margin: 0; padding: 0; list-style: none;
  grid-template-columns: repeat(auto-fill, minmax(9rem, 1fr)) }
:where(.tandem-card) { display: grid; gap: .25rem; color: inherit; text-decoration: none;
  overflow-wrap: anywhere }
:where(.tandem-image) { width: 100%; aspect-ratio: 1; object-fit: contain }
:where(.tandem-brand) { font-size: .85em; opacity: .75 }
:where(.tandem-price) { font-weight: 600 }`;
let styled = false;

/** The absolute URL if it is http or https; `javascript:` and its like give null. */
export function safeUrl(url) {
  try {
    const { protocol, href } = new URL(url, document.baseURI);
    return url && ["http:", "https:"].includes(protocol) ? href : null;
  } catch {
    return null;
  }
}

export class Tandem {
  #options;
  #credential = null; // a promise of {token, user_id}, or of null for an anonymous visitor
  #sending = Promise.resolve();
  #latest = new WeakMap(); // element: its newest request

  constructor(options) {
    this.#options = {
      url: new URL("..", import.meta.url).href,
      guest: true,
      timeout: 4000,
      link: (item) => item.url,
      card: (item) => this.#card(item),
      onError: (error) => console.debug("Tandem:", error),
      ...options,
    };
  }

  /** A widget's response, or null. It waits for earlier events, so that they count. */
  fetch(widget, request = {}) {
    return this.#quietly(null, async () => {
      if (!WIDGETS.includes(widget)) throw new Error(`the widgets are ${WIDGETS.join(", ")}`);
      await this.#sending;
      return this.#call(widget, request);
    });
  }

  /** Fills an element (or selector) with cards, and hides it while there are none. */
  render(target, widget, request = {}) {
    return this.#quietly(null, async () => {
      const element = typeof target === "string" ? document.querySelector(target) : target;
      if (!element) throw new Error(`nothing matches ${target}`);
      const asked = this.fetch(widget, request);
      this.#latest.set(element, asked);
      const answer = await asked;
      if (this.#latest.get(element) !== asked) return answer;
      element.hidden = true;
      element.querySelector(":scope > .tandem-list")?.remove();
      if (answer?.items.length) {
        element.append(this.#list(answer));
        element.hidden = false;
      }
      return answer;
    });
  }

  /** Renders every element that has `data-tandem`. */
  mount(root = document) {
    const one = (element) =>
      this.#quietly(null, async () => {
        const { tandem: widget, itemId, k, request } = element.dataset;
        const body = { ...(itemId && { item_ids: [itemId] }), ...(k && { k: Number(k) }) };
        return this.render(element, widget, { ...body, ...JSON.parse(request ?? "{}") });
      });
    const all = async () => Promise.all([...root.querySelectorAll("[data-tandem]")].map(one));
    return this.#quietly([], all);
  }

  /** Sends a view, wishlist or cart event, and resolves to whether the service took it. */
  track(eventType, itemId) {
    const sent = this.#quietly(false, async () => {
      const event = { event_type: eventType, item_id: String(itemId) };
      const clicks = this.#clicks();
      const click = clicks.findLast((click) => click.itemId === event.item_id);
      if (click) event.recommendation_id = click.recommendationId;
      // A click and the product page that it opens are one view, and share one event id.
      if (click?.viewId && eventType === "view") {
        event.event_id = click.viewId;
        click.viewId = null;
        this.#store("sessionStorage", "clicks", clicks);
      }
      return this.#send(event);
    });
    this.#sending = Promise.all([this.#sending, sent]).then(() => {});
    return sent;
  }

  /** The recommendation that led to this item, for the backend to send with a purchase. */
  recommendationId(itemId) {
    return this.#clicks().findLast((c) => c.itemId === String(itemId))?.recommendationId ?? null;
  }

  /** This browser's guest id, for the backend to merge at log-in; null if there is none. */
  guestId() {
    return this.#stored("localStorage", "guest")?.user_id ?? null;
  }

  /** Forgets the guest, as at log-out. */
  reset() {
    this.#credential = null;
    this.#store("localStorage", "guest", null);
    this.#store("sessionStorage", "clicks", null);
  }

  #list({ items, recommendation_id: recommendationId }) {
    if (!styled && document.adoptedStyleSheets) {
      const sheet = new CSSStyleSheet();
      sheet.replaceSync(STYLES);
      document.adoptedStyleSheets = [...document.adoptedStyleSheets, sheet];
      styled = true;
    }
    const list = node("ul", "list");
    for (const item of items) {
      const entry = node("li", "item");
      entry.dataset.itemId = item.item_id;
      entry.append(this.#options.card(item));
      for (const type of ["click", "auxclick"]) {
        entry.addEventListener(type, ({ button }) => {
          if (button < 2) this.#quietly(false, () => this.#clicked(item.item_id, recommendationId));
        });
      }
      list.append(entry);
    }
    return list;
  }

  #card(item) {
    const { link, currency, locale } = this.#options;
    const [href, src] = [safeUrl(link(item)), safeUrl(item.image_url)];
    const card = node(href ? "a" : "div", "card", href && { href });
    if (src) card.append(node("img", "image", { src, alt: "", loading: "lazy" }));
    const format = currency ? { style: "currency", currency } : { minimumFractionDigits: 2 };
    const lines = {
      brand: item.brand,
      title: item.title ?? item.item_id,
      price: item.price?.toLocaleString(locale, format),
    };
    for (const [name, textContent] of Object.entries(lines)) {
      if (textContent) card.append(node("span", name, { textContent }));
    }
    return card;
  }

  async #clicked(itemId, recommendationId) {
    const viewId = `click-${recommendationId}`;
    if (await this.#identity()) {
      const clicks = [...this.#clicks(), { itemId, recommendationId, viewId }];
      this.#store("sessionStorage", "clicks", clicks.slice(-REMEMBERED_CLICKS));
    }
    const event = { event_type: "click", item_id: itemId, event_id: viewId };
    return this.#send({ ...event, recommendation_id: recommendationId });
  }

  #clicks() {
    const clicks = this.#stored("sessionStorage", "clicks");
    return Array.isArray(clicks) ? clicks : [];
  }

  async #send(event) {
    return Boolean((await this.#identity()) && (await this.#call("events", { events: [event] })));
  }

  async #call(route, body) {
    const used = this.#identity();
    try {
      return await this.#post(route, body, (await used)?.token);
    } catch (error) {
      if (error.status !== 401) throw error;
      // The token has lapsed. Of the requests that notice, only the first asks for another.
      if (this.#credential === used) {
        this.#credential = null;
        if (!this.#options.token) this.#store("localStorage", "guest", null);
      }
      return this.#post(route, body, (await this.#identity())?.token);
    }
  }

  #identity() {
    return (this.#credential ??= this.#quietly(null, async () => {
      const { token, guest } = this.#options;
      const own = typeof token === "function" ? await token() : token;
      if (own || !guest) return own ? { token: own } : null;
      let session = this.#stored("localStorage", "guest");
      if (!(session?.expires_at > Date.now() / 1000)) {
        session = await this.#post("sessions", {});
        this.#store("localStorage", "guest", session);
      }
      return session;
    }));
  }

  async #post(route, body, token) {
    const response = await fetch(`${this.#options.url.replace(/\/$/, "")}/${route}`, {
      method: "POST",
      headers: {
        "Content-Type": "application/json",
        ...(token && { Authorization: `Bearer ${token}` }),
      },
      body: JSON.stringify(body),
      credentials: "omit",
      keepalive: route === "events", // a click's event has to outlive the page
      signal: AbortSignal.timeout(this.#options.timeout),
    });
    if (response.ok) return response.json();
    const problem = await response.json().catch(() => null);
    const message = problem?.error?.message ?? `HTTP ${response.status}`;
    throw Object.assign(new Error(message), { status: response.status });
  }

  async #quietly(fallback, work) {
    try {
      return await work();
    } catch (error) {
      try {
        this.#options.onError(error);
      } catch {
        // The shop's own handler failed, and there is nobody left to tell.
      }
      return fallback;
    }
  }

  // Browsers may deny storage. A guest then lasts as long as the page.
  #stored(storage, name) {
    try {
      return JSON.parse(window[storage].getItem(`tandem:${name}`));
    } catch {
      return null;
    }
  }

  #store(storage, name, value) {
    try {
      if (value === null) window[storage].removeItem(`tandem:${name}`);
      else window[storage].setItem(`tandem:${name}`, JSON.stringify(value));
    } catch {
      // As above.
    }
  }
}

function node(tag, name, properties) {
  return Object.assign(document.createElement(tag), { className: `tandem-${name}` }, properties);
}
