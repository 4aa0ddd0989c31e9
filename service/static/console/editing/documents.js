// Saving and deleting placements and rules, each with its way back.

import { CallError, call, find } from "../parts/api.js";
import { toast } from "../parts/dialog.js";
import { go } from "../parts/dom.js";
import { field, textInput } from "../parts/fields.js";

/**
 * Unsaved work by the address of its page, each `{name, body, version}`. It outlasts a visit to
 * another page, so leaving needs no question.
 */
export const drafts = new Map();

addEventListener("beforeunload", (event) => drafts.size && event.preventDefault());

/** A document without the fields that only describe it. */
export function bodyOf({ name, version, warnings, ...body }) {
  return structuredClone(body);
}

export function nameField(object, hint, label = "Name") {
  const input = textInput(object, "name", {
    required: true,
    maxLength: 64,
    pattern: "[A-Za-z0-9][A-Za-z0-9._\\-]*",
    title: "Letters, digits, dots and dashes, with no spaces",
  });
  return field(label, input, hint);
}

export async function requireFreeName(route, name) {
  if (await find(`${route}/${name}`)) throw new CallError(`The name ${name} is taken.`, 409);
}

export async function versionsOf(route, name) {
  return (await call("GET", `${route}/${name}/versions`)).versions;
}

/**
 * Writes `body`, or deletes the document if that is null, and offers to undo it. `kind` has the
 * `route` of the API and the `page` of the console. `version` is the one that the user saw.
 */
export async function change(kind, name, body, version, message) {
  const path = `${kind.route}/${name}`;
  const write = (document, over) =>
    call(document ? "PUT" : "DELETE", path, document ?? undefined, over);
  const before = (await versionsOf(kind.route, name))[0]?.document ?? null;
  const written = await write(body, version);

  toast(message, async () => {
    // An undo must not overwrite what somebody else has saved since.
    const now = await find(path);
    const [latest] = await versionsOf(kind.route, name);
    if (written ? now?.version !== written.version : latest?.document) {
      throw new Error(`Nothing was undone, because ${name} has been changed again.`);
    }
    await write(before, now?.version);
    toast(`The change to ${name} is undone.`);
    if (location.hash.startsWith(kind.page)) go((await find(path)) ? undefined : kind.page);
  });
}
