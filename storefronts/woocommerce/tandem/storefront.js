// Fills the page's lists, reports the product's view, and tells WordPress who the guest is.
// lists.php sets `tandemPage`.

Promise.all([
  import(`${tandemPage.url}/static/tandem.js`),
  // A consent plugin's script may come after this one.
  document.readyState === "loading" && new Promise((on) => addEventListener("DOMContentLoaded", on)),
])
  .then(([{ Tandem }]) => {
    const { url, home, currency, product, cart, token, merged } = tandemPage;
    const GUEST_SECONDS = 30 * 24 * 3600;
    const consents = () => window.wp_has_consent?.("statistics") ?? true;

    function link(item) {
      const redirect = new URL(home);
      redirect.searchParams.set("tandem_product", item.group_id ?? item.item_id);
      return item.url ?? redirect.href;
    }

    function tellWordPress(guest) {
      const secure = location.protocol === "https:" ? "; Secure" : "";
      const life = guest ? GUEST_SECONDS : 0;
      document.cookie = `tandem_guest=${guest ?? ""}; Max-Age=${life}; Path=/; SameSite=Lax${secure}`;
    }

    async function start(consent) {
      const visitor = { token: consent ? token : null, guest: consent };
      const tandem = new Tandem({ url, currency, link, ...visitor });
      if (!consent) tandem.signOut();
      else if (merged) tandem.reset();
      const viewed = product && tandem.track("view", product);
      await Promise.all([viewed, tandem.mount(document, { item_ids: product ? [product] : [], cart })]);
      tellWordPress(tandem.guestId());
    }

    let consented = consents();
    document.addEventListener("wp_listen_for_consent_change", () => {
      if (consents() === consented) return;
      consented = consents();
      start(consented);
    });
    return start(consented);
  })
  .catch(console.warn);
