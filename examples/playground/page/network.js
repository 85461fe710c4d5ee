// A page cannot pull its own cable, so the offline scene plays what a browser does then. It lasts through a reload.

/** @param {boolean} isPlugged */
export function setPlugged(isPlugged) {
  if (isPlugged === !isUnplugged()) return;
  sessionStorage.setItem("unplugged", `${!isPlugged}`);
  dispatchEvent(new Event(isPlugged ? "online" : "offline"));
}

export const isUnplugged = () => sessionStorage.getItem("unplugged") === "true";

Object.defineProperty(navigator, "onLine", {
  get: () => !isUnplugged() && Reflect.get(Navigator.prototype, "onLine", navigator),
});

/** @type {typeof fetch} */
export const network = (input, init) =>
  isUnplugged() ? Promise.reject(new TypeError("Failed to fetch")) : fetch(input, init);
