// The form that asks for the API key.

import { key, scope, setKey } from "./access.js";
import { byId, on } from "./elements.js";
import { tidy } from "./lookup.js";

/** `refusal` has the status 401, or 403 for a key that only reads. */
export function askForKey(refusal) {
  let reason = "This service needs its API key. The page keeps it until you close the tab.";
  if (key() !== null) reason = refusal.status === 403 ? "That key only reads. Enter the one that also writes." : "The service refused that key.";
  if (scope()) reason = "Your link has expired, or is no longer valid. Open this page again from where you came.";
  byId("key-note").textContent = reason;
  byId("unlock").hidden = false;
  byId("api-key").focus();
}

export function onKey(action) {
  on("unlock", "submit", ({ target: form }) => {
    setKey(tidy(byId("api-key").value));
    form.reset();
    form.hidden = true;
    action();
  });
}
