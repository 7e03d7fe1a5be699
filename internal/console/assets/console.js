// @ts-check
// Every page works without this file. It refreshes the parts marked data-live, and
// adds the keys, the theme and the copy buttons. It never parses a message.
"use strict";

const root = document.documentElement;
root.classList.add("script");
root.dataset.theme = localStorage.getItem("sqsward-theme") ?? "";

/** @type {(selector: string, within?: ParentNode) => HTMLElement[]} */
const all = (selector, within = document) => Array.from(within.querySelectorAll(selector));
/** @type {() => HTMLInputElement[]} */
const boxes = () => Array.from(document.querySelectorAll('input[type="checkbox"][name="id"]'));
/** @type {(id: string) => HTMLElement | null} */
const byID = (id) => document.getElementById(id);

/** What the server last sent for each part, so that one is replaced only if it changes. @type {Map<string, string>} */
const sent = new Map();
let stopped = sessionStorage.getItem("sqsward-stopped") === "true";
let latestRefresh = 0;

/** Keeps what a person is doing in the part: its focus and its selected text.
 * @param {HTMLElement} part @param {HTMLElement} next */
function replace(part, next) {
  const selection = getSelection();
  if (sent.get(part.id) === next.outerHTML || part.matches(":active") || (selection?.type === "Range" && part.contains(selection.anchorNode))) return;
  sent.set(part.id, next.outerHTML);
  const focused = part.contains(document.activeElement) ? document.activeElement : null;
  part.replaceWith(next);
  if (focused) {
    /** @type {(element: Element) => string | null} */
    const nameOf = (element) => element.getAttribute("href") ?? element.textContent;
    all(focused.tagName, next).find((element) => nameOf(element) === nameOf(focused))?.focus({ preventScroll: true });
  }
}

/** @returns {Promise<void>} */
async function refresh() {
  const turn = ++latestRefresh;
  const response = await fetch(location.href).catch(() => null);
  const html = await response?.text().catch(() => null);
  if (turn !== latestRefresh) return;
  const page = new DOMParser().parseFromString(html ?? "", "text/html");
  const answered = page.getElementById("offline") !== null; // a proxy's error page has none
  byID("offline")?.toggleAttribute("hidden", answered);
  if (!response || !answered) return;
  if (response.status === 401) return location.reload();
  if (response.redirected) {
    // A job leads on to its result. Any other page stays as it is.
    if (byID("job")) location.replace(response.url);
    return;
  }
  for (const part of all("[data-live]")) {
    const next = page.getElementById(part.id);
    if (next) replace(part, next);
  }
}

/** @returns {void} */
function keepRefreshing() {
  const busy = all("[data-busy]").length > 0;
  setTimeout(async () => {
    if ((busy || !stopped) && !document.hidden && all("[data-live]").length > 0) await refresh();
    keepRefreshing();
  }, busy ? 600 : 2500);
}

/** @returns {void} */
function showLive() {
  byID("live")?.classList.toggle("stopped", stopped);
  byID("live")?.replaceChildren(stopped ? "Paused" : "Live");
}

/** @returns {void} */
function showTicks() {
  const chosen = byID("chosen");
  const ticked = boxes().filter((box) => box.checked).length;
  chosen?.replaceChildren(ticked > 0 ? `${ticked} ticked, of ${chosen.dataset.all}` : `${chosen.dataset.all}`);
}

/** @type {HTMLInputElement | undefined} */
let lastTicked;

/** @param {HTMLInputElement} box @param {boolean} range */
function tick(box, range) {
  let others = box.id === "all" ? boxes() : [];
  if (range && lastTicked && box.id !== "all") {
    const ends = [boxes().indexOf(lastTicked), boxes().indexOf(box)];
    others = boxes().slice(Math.min(...ends), Math.max(...ends) + 1);
  }
  for (const other of others) other.checked = box.checked;
  lastTicked = box.id === "all" ? undefined : box;
  showTicks();
}

/** @param {HTMLElement} button */
async function copy(button) {
  try {
    await navigator.clipboard.writeText(button.dataset.copy ?? "");
    button.textContent = "Copied";
  } catch {
    button.textContent = "Not allowed"; // as on plain HTTP to another machine
  }
  setTimeout(() => (button.textContent = "Copy"), 1500);
}

document.addEventListener("click", (event) => {
  const target = event.target instanceof Element ? event.target.closest("button, input") : null;
  if (target instanceof HTMLInputElement && (target.id === "all" || boxes().includes(target))) tick(target, event.shiftKey);
  if (!(target instanceof HTMLButtonElement)) return;
  if ("copy" in target.dataset) copy(target);
  if ("back" in target.dataset) history.back();
  if (target.id === "live") {
    stopped = !stopped;
    sessionStorage.setItem("sqsward-stopped", String(stopped));
    showLive();
  }
  if (target.id === "theme") {
    const dark = root.dataset.theme ? root.dataset.theme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.dataset.theme = dark ? "light" : "dark";
    localStorage.setItem("sqsward-theme", root.dataset.theme);
  }
});

document.addEventListener("input", ({ target }) => {
  if (!(target instanceof Element)) return;
  if (target.closest("#revision")) {
    // Confirming does what was previewed, which is no longer what the form says.
    byID("confirm")?.setAttribute("disabled", "");
    byID("unpreviewed")?.removeAttribute("hidden");
  }
  if (target instanceof HTMLInputElement && target.closest("[data-instant]")) {
    history.replaceState(null, "", target.value ? "?" + new URLSearchParams({ [target.name]: target.value }) : location.pathname);
    refresh();
  }
});

document.addEventListener("keydown", (event) => {
  const focused = document.activeElement;
  if (event.ctrlKey || event.metaKey || event.altKey || focused?.matches('input:not([type="checkbox"]), textarea, select')) return;
  const row = focused?.closest("tr");
  const rows = all("[data-row]");
  const at = rows.findIndex((link) => link.closest("tr") === row);
  const keyed = all("[data-key]").find((element) => element.dataset.key === event.key);
  if (event.key === "j" || event.key === "k") rows[Math.max(at + (event.key === "j" ? 1 : -1), 0)]?.focus();
  else if (event.key === "x" && row) all('input[name="id"]', row)[0]?.click();
  else if (keyed instanceof HTMLInputElement) keyed.focus();
  else if (keyed) keyed.click();
  else return;
  event.preventDefault();
});

document.addEventListener("DOMContentLoaded", () => {
  for (const part of all("[data-live]")) sent.set(part.id, part.outerHTML);
  showLive();
  keepRefreshing();
});
addEventListener("pageshow", showTicks);
