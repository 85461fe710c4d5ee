import { en } from "../strings/en.js";
import { th } from "../strings/th.js";
import { vi } from "../strings/vi.js";

const STRINGS = { en, vi, th };
const select = document.querySelector("select");
const preferred = (localStorage.getItem("language") ?? navigator.language).split("-")[0];
let chosen = Object.hasOwn(STRINGS, preferred) ? preferred : "en";

export const language = () => chosen;

/** @type {(key: string, values?: Record<string, string | number>) => string} */
export const text = (key, values = {}) => STRINGS[chosen][key].replace(/\{(\w+)\}/g, (_, name) => values[name]);

/** @type {(ms: number, decimals?: number) => string} */
export function seconds(ms, decimals = 0) {
  const digits = { minimumFractionDigits: decimals, maximumFractionDigits: decimals };
  return text("seconds", { n: (ms / 1000).toLocaleString(chosen, digits) });
}

/**
 * Leaves text that is the same alone, or a screen reader would say it again.
 * @type {(element: Element, content: string) => void}
 */
export function setText(element, content) {
  if (element.textContent !== content) element.textContent = content;
}

export function translatePage() {
  document.documentElement.lang = select.value = chosen;
  for (const element of document.querySelectorAll("[data-text]")) setText(element, text(element.dataset.text));
}

/** @param {string} choice */
export function setLanguage(choice) {
  chosen = choice;
  localStorage.setItem("language", choice);
  translatePage();
}
