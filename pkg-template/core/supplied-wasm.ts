// The module that a user of resilient-fetch/slim hands to `init`.

import { compileRefused } from "./packed.js";
import type { Wasm } from "./core.js";
import { callerMistake } from "./mistake.js";

/** The file `resilient-fetch/client.wasm`: its URL, a response that holds it, or its compiled module. */
export type WasmSource = string | URL | Response | PromiseLike<Response> | WebAssembly.Module;

const EXPECTED = "resilient-fetch/client.wasm";
const WASM_MAGIC = "\0asm";

export class SuppliedWasm {
  readonly #mark: string;
  #module: WebAssembly.Module | undefined;
  #loading: Promise<void> | undefined;

  /** `mark` names a custom section that only the matching file has. */
  constructor(mark: string) {
    this.#mark = mark;
  }

  get(): Wasm {
    if (this.#module) return { engine: WebAssembly, module: this.#module };
    throw new Error(`resilient-fetch/slim has no wasm yet: await init(source), with the URL of ${EXPECTED}, first.`);
  }

  /** The first source that works is kept. A later one is tried only if those before it failed. */
  init(source: WasmSource): Promise<void> {
    // A promise may reject while it waits its turn, or never be needed.
    const given = Promise.resolve<unknown>(source);
    given.catch(() => {});
    const load = async (): Promise<void> => {
      const module = await moduleFrom(given);
      if (WebAssembly.Module.customSections(module, this.#mark).length === 0) {
        throw failure(`the wasm is another file, or from another release. Serve this release's ${EXPECTED}.`);
      }
      this.#module = module;
    };
    return (this.#loading = this.#loading?.catch(load) ?? load());
  }
}

function failure(problem: string, options?: ErrorOptions): Error {
  return new Error(`resilient-fetch: init failed: ${problem}`, options);
}

function downloadFailed(cause: unknown): never {
  throw failure(`${EXPECTED} could not be downloaded (${String(cause)}).`, { cause });
}

async function moduleFrom(given: Promise<unknown>): Promise<WebAssembly.Module> {
  if (typeof WebAssembly === "undefined") throw failure("there is no WebAssembly. Import resilient-fetch/no-wasm.");
  const source = await given.catch(downloadFailed);
  if (source instanceof WebAssembly.Module) return source;
  if (typeof source === "string" || source instanceof URL) return compile(await fetch(source).catch(downloadFailed));
  if (isResponse(source)) return compile(source);
  throw callerMistake(`init takes a URL, a Response or a WebAssembly.Module of ${EXPECTED}.`);
}

/** By shape, as it may come from another realm or another `fetch`. */
function isResponse(source: unknown): source is Response {
  return typeof source === "object" && source !== null && "arrayBuffer" in source && "ok" in source;
}

/** Not `compileStreaming`, which insists on the MIME type and cannot say what arrived instead. */
async function compile(response: Response): Promise<WebAssembly.Module> {
  // A query may hold a credential.
  const place = response.url.startsWith("http") ? response.url.replace(/\?.*/, "") : "the response";
  if (!response.ok) throw failure(`HTTP ${response.status} from ${place}, which should be ${EXPECTED}.`);
  const bytes = new Uint8Array(await response.arrayBuffer().catch(downloadFailed));
  const opening = String.fromCharCode(...bytes.subarray(0, 64));
  if (!opening.startsWith(WASM_MAGIC)) {
    const found = /<(!doctype|!--|html|head|body)/i.test(opening) ? "an HTML page" : "not WebAssembly";
    throw failure(`${place} is ${found}, and should be ${EXPECTED}.`);
  }
  return WebAssembly.compile(bytes).catch((cause: unknown) => {
    // A CSP does not stop validation.
    throw WebAssembly.validate(bytes) ? compileRefused(cause) : failure(`${place} is cut short or damaged.`, { cause });
  });
}
