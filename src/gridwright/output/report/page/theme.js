import { button } from "./dom.js";

const prefersDark = matchMedia("(prefers-color-scheme: dark)");
/** @type {(() => void)[]} */
const listeners = [];
/** @type {Map<string, string>} */
const known = new Map();

/** The value of one of the style sheet's variables. @param {string} name */
export function themed(name) {
  const value =
    known.get(name) ?? getComputedStyle(document.documentElement).getPropertyValue(`--${name}`);
  known.set(name, value);
  return value;
}

/** @param {() => void} listener */
export function onThemeChange(listener) {
  listeners.push(listener);
}

/** Follows the system until the reader chooses. */
export function themeButton() {
  const root = document.documentElement;
  /** @param {boolean} dark */
  const choose = (dark) => {
    root.classList.toggle("dark", dark);
    toggle.textContent = dark ? "Light" : "Dark";
    known.clear();
    for (const listener of listeners) listener();
  };
  const toggle = button("", () => choose(!root.classList.contains("dark")));
  prefersDark.addEventListener("change", () => choose(prefersDark.matches));
  choose(prefersDark.matches);
  return toggle;
}
