// A page cannot pull its own cable, so the offline fault plays what a browser does then.

let timer;

/** @type {(isOnline: boolean) => void} */
function setOnline(isOnline) {
  if (isOnline) delete navigator.onLine;
  else Object.defineProperty(navigator, "onLine", { value: false, configurable: true });
  dispatchEvent(new Event(isOnline ? "online" : "offline"));
}

/** @type {(ms: number) => void} */
export function goOfflineFor(ms) {
  clearTimeout(timer);
  setOnline(ms === 0);
  if (ms > 0) timer = setTimeout(setOnline, ms, true);
}

/** @type {typeof fetch} */
export const network = (input, init) =>
  navigator.onLine ? fetch(input, init) : Promise.reject(new TypeError("Failed to fetch"));
