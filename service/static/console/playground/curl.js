// A list's request as a command for the shop's developer.

import { ROOT, hasKey } from "../parts/api.js";
import { ask } from "../parts/dialog.js";
import { h } from "../parts/dom.js";

/** The key appears as a variable, so that the command is safe to share. */
function asCurl(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(new URL(path, ROOT).href)}`,
    "-H 'Content-Type: application/json'",
    ...(hasKey() ? ['-H "Authorization: Bearer $TANDEM_SECRET_KEY"'] : []),
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

export async function showCurl(path, body) {
  const text = h("textarea", {
    readOnly: true,
    rows: 9,
    ariaLabel: "Command",
    value: asCurl(path, body),
  });
  const status = h("p.quiet", { role: "status" });
  ask({ title: "This request as curl", content: [text, status], button: "Close" });
  try {
    await navigator.clipboard.writeText(text.value);
    status.textContent = "Copied to the clipboard.";
  } catch {
    // Pages that are not served over HTTPS have no clipboard.
    text.select();
    status.textContent = "Copy the selected text.";
  }
}
