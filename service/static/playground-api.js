// Calls to the service, the secret key that they may need, and the same calls as curl.

import { $ } from "./playground-dom.js";

const ROOT = new URL("..", import.meta.url);
let key = null; // in memory only: the example shop and /docs share this origin's storage
let asking = null;

export async function call(method, path, body) {
  for (;;) {
    const used = key;
    const response = await fetch(new URL(path, ROOT), {
      method,
      headers: {
        ...(body && { "Content-Type": "application/json" }),
        ...(used && { Authorization: `Bearer ${used}` }),
      },
      body: body && JSON.stringify(body),
    }).catch(() => {
      throw new Error("The service cannot be reached.");
    });
    if (response.status === 401) {
      if (key === used) await (asking ??= askForKey(used !== null));
      continue;
    }
    const answer = await response.json().catch(() => null);
    if (response.ok) return answer;
    throw new Error(answer?.error?.message ?? `The service answered ${response.status}.`);
  }
}

function askForKey(wasWrong) {
  const dialog = $("#key-dialog");
  const form = $("form", dialog);
  $(".problem", dialog).textContent = wasWrong ? "That key is wrong." : "";
  dialog.onclose = () => asking && !dialog.open && dialog.showModal(); // nothing works without it
  dialog.showModal();
  return new Promise((resolve) => {
    form.onsubmit = (event) => {
      event.preventDefault();
      [key, asking] = [form.elements.key.value.trim(), null];
      form.reset();
      dialog.close();
      resolve();
    };
  });
}

/** The key appears as a variable, so that the command is safe to share. */
function asCurl(path, body) {
  const quoted = (text) => `'${text.replaceAll("'", "'\\''")}'`;
  return [
    `curl ${quoted(new URL(path, ROOT).href)}`,
    "-H 'Content-Type: application/json'",
    ...(key ? ['-H "Authorization: Bearer $TANDEM_SECRET_KEY"'] : []),
    `-d ${quoted(JSON.stringify(body))}`,
  ].join(" \\\n  ");
}

export async function showCurl(path, body) {
  const dialog = $("#curl-dialog");
  const [text, status] = [$("textarea", dialog), $("[role=status]", dialog)];
  text.value = asCurl(path, body);
  $("button", dialog).onclick = () => dialog.close();
  dialog.showModal();
  try {
    await navigator.clipboard.writeText(text.value);
    status.textContent = "Copied to the clipboard.";
  } catch {
    // Pages that are not served over HTTPS have no clipboard.
    text.select();
    status.textContent = "Copy the selected text.";
  }
}
