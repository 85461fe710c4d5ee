import { View } from "./element/view.js";
import { messageFor } from "./index.js";
import { percentOf } from "./messages/compose.js";
import { enButtons } from "./messages/en.js";
import type { Buttons, Wording } from "./messages/keys.js";
import { languageOf } from "./messages/language.js";
import { thButtons } from "./messages/th.js";
import { viButtons } from "./messages/vi.js";
import type { Submission } from "./submission/types.js";
import type { JobStore, Next, Status } from "./types/status.js";

/** The person pressed the button. Unless this is cancelled, a `job` that is a submission then recovers. */
export type NextEvent = CustomEvent<{ readonly next: Next; readonly status: Status }>;

const BUTTONS = { en: enButtons, vi: viButtons, th: thButtons };

/** A server has no `HTMLElement`, and importing must work there. */
const Base = (globalThis.HTMLElement ?? Object) as typeof HTMLElement;

/** Whatever else a status says, a write that may have been applied is never offered a repeat. */
const nextOf = ({ state, next }: Status): Next => (state === "unknown" && next !== "sign_in" ? "check_status" : next);

/** `<resilient-status>`: a status's message, with a live countdown and the button for its `next`. */
export class ResilientStatusElement extends Base {
  static readonly observedAttributes: readonly string[] = ["locale", "action"];

  readonly #view = new View(this, () => this.#press());
  #status: Status | undefined;
  #job: JobStore | Submission | undefined;
  #messages: Wording["messages"];
  #unsubscribe: (() => void) | undefined;
  #timer: ReturnType<typeof setTimeout> | undefined;
  /** Identifies what screen readers last heard. */
  #announced: string | undefined;

  get status(): Status | undefined {
    return this.#status;
  }

  set status(status: Status | null | undefined) {
    if (status && (typeof status.state !== "string" || typeof status.next !== "string")) {
      throw new TypeError('resilient-fetch: "status" must be a Status or an Outcome');
    }
    this.#status = status || undefined;
    this.#render();
  }

  /** A store from `client.job(jobId)`, or a submission, which sets `status` for as long as the element is in the page. */
  get job(): JobStore | Submission | undefined {
    return this.#job;
  }

  set job(job: JobStore | Submission | null | undefined) {
    if (job && typeof job.subscribe !== "function") {
      throw new TypeError('resilient-fetch: "job" must be what client.job(jobId) gives');
    }
    if (this.#job && !job) this.status = undefined;
    this.#job = job || undefined;
    this.#follow();
  }

  /** As the client's option, with `button.*` and `label.progress` for the labels. */
  get messages(): Wording["messages"] {
    return this.#messages;
  }

  set messages(messages: Wording["messages"] | null) {
    this.#messages = messages ?? undefined;
    this.#render();
  }

  connectedCallback(): void {
    // A property that was set before this module loaded hides its accessor.
    for (const name of ["messages", "status", "job"] as const) {
      if (!Object.hasOwn(this, name)) continue;
      const value = this[name];
      Reflect.deleteProperty(this, name);
      Reflect.set(this, name, value);
    }
    this.#follow();
    this.#render();
  }

  disconnectedCallback(): void {
    this.#follow();
    clearTimeout(this.#timer);
  }

  attributeChangedCallback(): void {
    this.#render();
  }

  #follow(): void {
    this.#unsubscribe?.();
    const job = this.isConnected ? this.#job : undefined;
    this.#unsubscribe = job?.subscribe((status: Status | undefined) => (this.status = status));
    if (job) this.status = job.getSnapshot();
  }

  /** `undefined` where the element has none of its own, and so shows the status's message. */
  #wording(): Wording | undefined {
    const [locale, action] = ["locale", "action"].map((name) => this.getAttribute(name) || undefined);
    const hasSentences = Object.keys(this.#messages ?? {}).some((key) => !/^(button|label)\./.test(key));
    if (!locale && !action && !hasSentences) return undefined;
    return { locale: this.#locale(), action, messages: this.#messages };
  }

  #locale(): string | undefined {
    return this.getAttribute("locale") || (this.closest("[lang]") ?? document.documentElement).getAttribute("lang")!;
  }

  #render(): void {
    clearTimeout(this.#timer);
    const status = this.#status;
    if (!status) {
      this.#announced = undefined;
      return this.#view.clear();
    }
    const [next, wording, language] = [nextOf(status), this.#wording(), languageOf(this.#locale())];
    const left = (status.retryAt ?? 0) - Date.now();
    const message = messageFor(status, wording);
    const percent = percentOf(status);
    const key = `button.${next}` as keyof Buttons;
    const isDisabled = left > 0 && (next === "try_later" || next === "regenerate");
    this.#view.show({
      state: status.state,
      message,
      percent,
      label: this.#messages?.[key] ?? BUTTONS[language][key],
      barLabel: this.#messages?.["label.progress"] ?? BUTTONS[language]["label.progress"],
      isDisabled,
      lang: wording && (wording.messages ? wording.locale : language),
    });

    // A tick is no change, nor is progress, which the bar tells. The end of a wait that held the button back is.
    const { jobId, state, phase, reason, retryAt } = status;
    const gist = retryAt ?? (percent === undefined ? message : "progress");
    const announced = JSON.stringify([jobId, state, phase, reason, gist, isDisabled, wording]);
    if (announced !== this.#announced) this.#view.announce(message);
    this.#announced = announced;

    if (left > 0 && this.isConnected) this.#timer = setTimeout(() => this.#render(), left % 1000 || 1000);
  }

  #press(): void {
    const detail = { next: nextOf(this.#status!), status: this.#status! };
    const event = new CustomEvent("resilient-next", { detail, bubbles: true, composed: true, cancelable: true });
    const job = this.#job;
    if (this.dispatchEvent(event) && job && "recover" in job) void job.recover();
  }
}

if (globalThis.customElements && !customElements.get("resilient-status")) {
  customElements.define("resilient-status", ResilientStatusElement);
}

declare global {
  interface HTMLElementTagNameMap {
    "resilient-status": ResilientStatusElement;
  }
  interface GlobalEventHandlersEventMap {
    "resilient-next": NextEvent;
  }
}
