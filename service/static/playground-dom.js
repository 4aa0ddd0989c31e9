// Elements are built from nodes and text, never from HTML, so a product's text cannot run.

export const $ = (selector, within = document) => within.querySelector(selector);

/** `h("p.quiet", {id: "x"}, "text", child)`; children that are null or false are left out. */
export function h(name, properties, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  element.classList.add(...classes);
  element.append(...children.filter(Boolean));
  return element;
}

/** Replaces a list's entries. If the keyboard was in the list, it stays at the same place. */
export function refill(list, entries) {
  const place = [...list.children].findIndex((entry) => entry.contains(document.activeElement));
  list.replaceChildren(...entries);
  if (place >= 0) {
    const entry = list.children[place] ?? list.lastElementChild;
    (entry ? $("button", entry) : $("h2", list.parentElement))?.focus({ preventScroll: true });
  }
}

/** Wraps an async function so that only its newest call gets to show a result. */
export function newestOnly(work) {
  let calls = 0;
  return (...values) => {
    const number = ++calls;
    return work(() => number === calls, ...values);
  };
}
