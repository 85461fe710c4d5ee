import { createSheet } from "./style.js";

export interface Content {
  readonly state: string;
  readonly message: string;
  /** `undefined` for no progress bar. */
  readonly percent: number | undefined;
  readonly barLabel: string;
  /** `undefined` for no button. */
  readonly label: string | undefined;
  readonly isDisabled: boolean;
  /** The language, where it is not the page's. */
  readonly lang: string | undefined;
}

function append(parent: ParentNode, tag: string, attributes: Record<string, string>): HTMLElement {
  const element = parent.appendChild(document.createElement(tag));
  for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
  return element;
}

/** The shadow tree. The message that ticks is hidden from screen readers, which get a live region of their own. */
export class View {
  readonly #root: ShadowRoot;
  readonly #live: HTMLElement;
  readonly #box: HTMLElement;
  readonly #message: HTMLElement;
  readonly #button: HTMLElement;
  readonly #bar: HTMLElement;

  constructor(host: HTMLElement, onPress: () => void) {
    this.#root = host.attachShadow({ mode: "open" });
    this.#root.adoptedStyleSheets = [createSheet()];
    // Outside the box, as a live region must be there before its text is.
    this.#live = append(this.#root, "span", { role: "status", id: "live" });
    this.#box = append(this.#root, "div", { part: "box", tabindex: "-1", hidden: "" });
    this.#message = append(this.#box, "span", { part: "message", "aria-hidden": "true" });
    this.#button = append(this.#box, "button", { part: "button", type: "button", "aria-describedby": "live" });
    this.#button.addEventListener("click", () => this.#button.getAttribute("aria-disabled") === "true" || onPress());
    this.#bar = append(this.#box, "progress", { part: "progress", max: "100" });
  }

  show({ state, message, percent, barLabel, label, isDisabled, lang }: Content): void {
    // A keyboard user would lose their place with the button.
    if (!label && this.#root.activeElement === this.#button) this.#box.focus({ preventScroll: true });
    this.#box.hidden = false;
    this.#box.setAttribute("part", `box ${state}`);
    if (this.#message.textContent !== message) this.#message.textContent = message;
    this.#button.hidden = !label;
    if (this.#button.textContent !== label) this.#button.textContent = label ?? "";
    this.#button.setAttribute("aria-disabled", `${isDisabled}`);
    this.#bar.hidden = percent === undefined;
    this.#bar.setAttribute("value", `${percent ?? 0}`);
    this.#bar.setAttribute("aria-label", barLabel);
    for (const element of [this.#box, this.#live]) {
      if (lang) element.lang = lang;
      else element.removeAttribute("lang");
    }
  }

  announce(message: string): void {
    this.#live.textContent = message;
  }

  clear(): void {
    this.#box.hidden = true;
    this.#message.textContent = this.#live.textContent = "";
  }
}
