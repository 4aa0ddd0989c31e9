// Elements are built from nodes and text, never from HTML, so a shop's text cannot run.

export const $ = (selector, within = document) => within.querySelector(selector);

/** `h("p.quiet", {id: "x"}, "text", child, [more])`. Children that are falsy are left out. */
export function h(name, { dataset, ...properties } = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = Object.assign(document.createElement(tag), properties);
  Object.assign(element.dataset, dataset);
  element.classList.add(...classes);
  return fill(element, children);
}

/** As `h`, for SVG, where settings are attributes. */
export function svg(name, attributes = {}, ...children) {
  const [tag, ...classes] = name.split(".");
  const element = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [key, value] of Object.entries(attributes)) element.setAttribute(key, value);
  element.classList.add(...classes);
  return fill(element, children);
}

export function fill(element, ...children) {
  const nodes = children.flat(Infinity).filter(Boolean);
  if (nodes.length || element.firstChild) element.replaceChildren(...nodes);
  return element;
}

/** The page's policy forbids style attributes, but not properties set from a script. */
export function styled(element, properties) {
  for (const [name, value] of Object.entries(properties)) element.style.setProperty(name, value);
  return element;
}

/** Replaces a list's entries. If the keyboard was in the list, it stays at the same place. */
export function refill(list, entries) {
  const place = [...list.children].findIndex((entry) => entry.contains(document.activeElement));
  list.replaceChildren(...entries);
  if (place >= 0) {
    const entry = list.children[place] ?? list.lastElementChild;
    const next = entry ? $("button", entry) : $("h2, input", list.parentElement);
    next?.focus({ preventScroll: true });
  }
}

let ids = 0;
export const newId = () => `part-${++ids}`;

/** Has a screen reader say it. */
export function announce(text) {
  $("#announcement").textContent = text;
}

/** Opens a page of the console, or draws it afresh if it is the one that is open. */
export function go(hash = location.hash) {
  if (hash === location.hash) dispatchEvent(new HashChangeEvent("hashchange"));
  else location.hash = hash;
}

/** Calls the function once its calls have paused, as they do when a user stops typing. */
export function afterPause(action, milliseconds = 200) {
  let timer;
  return () => {
    clearTimeout(timer);
    timer = setTimeout(action, milliseconds);
  };
}

/** Runs the action unless the button's last one still runs. Disabling it would drop the focus. */
export async function whileBusy(button, action) {
  if (button.ariaDisabled) return;
  button.ariaDisabled = "true";
  try {
    await action();
  } finally {
    button.ariaDisabled = null;
  }
}
