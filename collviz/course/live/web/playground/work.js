// The reader's drafts, kept in the browser, and the links that carry one.

const LONGEST_CODE = 100_000;
// Several sites can share a host, and with it the storage.
const PREFIX = `collviz:${new URL(".", import.meta.url).pathname}:`;

/** Returns whether it was kept: storage can be full, or switched off. */
export function store(key, value) {
  try {
    if (value === null) localStorage.removeItem(PREFIX + key);
    else localStorage.setItem(PREFIX + key, JSON.stringify(value));
    return true;
  } catch {
    return false;
  }
}

export function stored(key) {
  try {
    return JSON.parse(localStorage.getItem(PREFIX + key));
  } catch {
    return null;
  }
}

export const newDraftKey = () => `draft-${Date.now()}`;

/** The key and a title of each, the latest first. */
export function drafts() {
  let keys;
  try {
    keys = Object.keys(localStorage).filter((key) => key.startsWith(`${PREFIX}draft-`));
  } catch {
    return [];
  }
  return keys
    .map((key) => ({ key: key.slice(PREFIX.length), ...stored(key.slice(PREFIX.length)) }))
    .filter(({ code }) => typeof code === "string")
    .sort((one, other) => other.saved - one.saved)
    .map(({ key, code, saved }) => {
      const name = [...code.matchAll(/^def (\w{1,40})/gm)].at(-1)?.[1] ?? "draft";
      return [key, `${name}, ${new Date(saved).toLocaleString([], { dateStyle: "medium", timeStyle: "short" })}`];
    });
}

/** Everything is after the #, so the host never sees it. */
export function linkTo(code, choices) {
  const bytes = Array.from(new TextEncoder().encode(code), (byte) => String.fromCharCode(byte)).join("");
  const packed = btoa(bytes).replaceAll("+", "-").replaceAll("/", "_").replaceAll("=", "");
  const fields = new URLSearchParams({ ...choices, bytes: bytes.length, code: packed });
  if (bytes.length > LONGEST_CODE) throw new Error(`A link can carry ${LONGEST_CODE / 1000} kB of code at most.`);
  return new URL(`#${fields}`, location.href).href;
}

export function codeIn(fields) {
  try {
    const bytes = atob(fields.code.replaceAll("-", "+").replaceAll("_", "/"));
    if (bytes.length === Number(fields.bytes) && bytes.length <= LONGEST_CODE) {
      return new TextDecoder().decode(Uint8Array.from(bytes, (character) => character.charCodeAt(0)));
    }
  } catch {
    // Reported below, like one of the wrong length.
  }
  throw new Error("This link is damaged or was cut short, so its algorithm cannot be read. Ask for it again.");
}
