// Loading, empty and failed states, and getting over a failure without the user's help.

import { $, fill, h } from "./dom.js";
import { sentence } from "./format.js";

const RETRY_SECONDS = 2;

/**
 * Gives a function that runs `work(isNewest)`, and runs it again after a failure that may pass.
 * Only the newest run may show its result, and none once `signal` has aborted.
 */
export function retrying(signal, work, onError) {
  let runs = 0;
  return async function run() {
    if (signal.aborted) return;
    const number = ++runs;
    const isNewest = () => number === runs && !signal.aborted;
    try {
      await work(isNewest);
    } catch (error) {
      if (!isNewest()) return;
      onError(error);
      if (error.isPassing) setTimeout(() => isNewest() && run(), RETRY_SECONDS * 1000);
      if (error.status === undefined) reportError(error); // a fault in the console itself
    }
  };
}

/** An element that shows what `draw()` gives, or why it cannot. `refresh()` draws it again. */
export function region(signal, draw) {
  const element = h("div.region.stack", {}, h("p.loading", { role: "status" }, "Loading…"));
  const show = (content) => {
    fill(element, content);
    element.ariaBusy = "false";
  };
  const run = retrying(
    signal,
    async (isNewest) => {
      const content = await draw();
      if (isNewest()) show(content);
    },
    (error) => {
      // Drawing the same alert again would have a screen reader repeat it at every try.
      const shown = $(":scope > .failure", element);
      if (shown?.dataset.message === error.message) element.ariaBusy = "false";
      else show(failure(error, run));
    },
  );
  const refresh = () => {
    element.ariaBusy = "true";
    return run();
  };
  refresh();
  return { element, refresh };
}

export const explained = (error) =>
  sentence(error.message) + (error.isPassing ? " Trying again by itself." : "");

function failure(error, retry) {
  const mayHelp = !error.isPassing && error.status !== 422;
  return h(
    "div.failure",
    { role: "alert", dataset: { message: error.message } },
    h("p", {}, explained(error)),
    mayHelp && h("button", { type: "button", onclick: retry }, "Try again"),
  );
}

export function empty(title, ...advice) {
  const lines = advice.map((part) => (typeof part === "string" ? h("p.quiet", {}, part) : part));
  return h("div.empty", {}, h("h2", {}, title), lines);
}
