// The key or token that the page sends. It is kept until the tab is closed.

const KEY = "edformer-key";

export const key = () => sessionStorage.getItem(KEY);
export const setKey = (text) => sessionStorage.setItem(KEY, text);

/** A product links to the page with `token=` after the #, which no server sees. It does not stay in the address. */
export function takeTokenFromAddress() {
  const fields = new URLSearchParams(location.hash.slice(1));
  if (!fields.has("token")) return;
  setKey(fields.get("token"));
  fields.delete("token");
  history.replaceState(null, "", `#${fields}`);
}

/** A token's scope, or null for a key. It only decides what is offered: the service does the checking. */
export function scope() {
  try {
    const bytes = Uint8Array.from(atob(key().split(".")[1].replaceAll("-", "+").replaceAll("_", "/")), (one) => one.charCodeAt(0));
    const claims = JSON.parse(new TextDecoder().decode(bytes));
    return "exp" in claims ? claims : null;
  } catch {
    return null;
  }
}
