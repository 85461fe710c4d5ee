/** @type {(id: string) => HTMLElement} */
export const fromTemplate = (id) => document.getElementById(id).content.firstElementChild.cloneNode(true);
