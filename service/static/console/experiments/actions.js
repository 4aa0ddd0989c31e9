// Stopping, restarting and deleting an experiment, and making one of its variants the setting.

import { call } from "../parts/api.js";
import { ask, toast } from "../parts/dialog.js";
import { go, h } from "../parts/dom.js";
import { listOf } from "../parts/format.js";
import { variantInWords } from "./words.js";

/** A button that asks first. None of these can be undone, as a run cannot be resumed. */
function asking(style, label, { title, text, action, done, next }) {
  const onclick = async () => {
    if (!(await ask({ title, content: h("p", {}, text), button: label, action }))) return;
    toast(done);
    go(next);
  };
  return h(`button${style}`, { onclick }, label);
}

export function experimentButtons(experiment) {
  const { name, version, status } = experiment;
  const path = `experiments/${name}`;
  if (status === "running") {
    return asking("", "Stop", {
      title: `Stop ${name}?`,
      text: "Every shopper gets the placement’s own settings again. The results are kept.",
      action: () => call("POST", `${path}/stop`),
      done: `${name} is stopped.`,
    });
  }
  return [
    asking("", "Run again", {
      title: `Run ${name} again?`,
      text: "It starts with no shoppers. These results are kept as an earlier run.",
      action: () => call("PUT", path, { ...experiment, status: "running" }, version),
      done: `${name} is running.`,
    }),
    asking(".danger", "Delete", {
      title: `Delete ${name}?`,
      text: "Its results go with it.",
      action: () => call("DELETE", path, undefined, version),
      done: `${name} is deleted.`,
      next: "#/experiments",
    }),
  ];
}

/** None for a variant that would change nothing. */
export function applyButton({ name, placements, status }, variant, isWinner) {
  if (!variant.show || !Object.keys(variant.settings).length) return null;
  const stops = status === "running" ? "The experiment stops, and its results are kept. " : "";
  return asking(isWinner ? ".primary" : "", `Use ${variant.name}`, {
    title: `Use ${variant.name} for every shopper?`,
    text: `${stops}These settings go into ${listOf(placements)}: ${variantInWords(variant)}`,
    action: () => call("POST", `experiments/${name}/apply`, { variant: variant.name }),
    done: `${listOf(placements)} now ${placements.length > 1 ? "have" : "has"} the settings of ${variant.name}.`,
  });
}
