// The JS half of the wasm boundary; src/web/input.rs and output.rs are the other.

type Export = (...numbers: number[]) => number;
type Exports = Record<string, Export> & { memory: WebAssembly.Memory };

const enum Atom {
  False,
  True,
  Absent,
  Null,
  Function,
  Opaque,
}

const enum Kind {
  False,
  True,
  Word,
  Text,
  Utf8,
  Object,
  List,
}

// What is copied in is bounded, as much of it comes from servers.
const MAX_DEPTH = 9;
const MAX_VALUES_PER_DEPTH = 4096;
const MAX_TEXT_LENGTH = 16_384;

let decoder: TextDecoder | undefined;

/** The decoder is made late because jsdom has none, and importing must work there. */
export function decodeUtf8(bytes: Uint8Array): string {
  return (decoder ??= new TextDecoder("utf-8", { ignoreBOM: true })).decode(bytes);
}

/** `undefined` for anything but JSON. */
export function parseJson(bytes: Uint8Array): unknown {
  try {
    return JSON.parse(decodeUtf8(bytes).trim());
  } catch {
    return undefined;
  }
}

export interface Core {
  /** Copies `values` in, calls an export, and returns what it wrote. A caller's mistake is thrown as a `TypeError`. */
  call<Written extends unknown[]>(name: string, values: unknown[], ...numbers: number[]): Written;
  /** Copies `bytes` to the address that the export gives for their length. */
  write(name: string, bytes: Uint8Array): void;
}

export function connect(instantiate: (imports: WebAssembly.Imports) => WebAssembly.Exports): Core {
  const words = new Map<number, string>();
  let spent: number[] = [];
  const parents: unknown[] = [];
  let open: unknown;
  let view = new Uint8Array();

  // Growing the memory replaces its buffer.
  const memory = (): Uint8Array =>
    view.buffer === wasm.memory.buffer ? view : (view = new Uint8Array(wasm.memory.buffer));
  const slice = (address: number, length: number): Uint8Array => memory().subarray(address, address + length);
  const ascii = (address: number, length: number): string =>
    String.fromCharCode.apply(null, slice(address, length) as unknown as number[]);

  function word(address: number, length: number): string {
    const id = address * 256 + length;
    let text = words.get(id);
    if (text === undefined) words.set(id, (text = ascii(address, length)));
    return text;
  }

  function put(key: number, keyLength: number, value: unknown): void {
    if (keyLength) (open as Record<string, unknown>)[word(key, keyLength)] = value;
    else (open as unknown[]).push(value);
  }

  function pushText(text: string): void {
    const length = Math.min(text.length, MAX_TEXT_LENGTH);
    const address = wasm["push_text"]!(length);
    const bytes = memory();
    for (let index = 0; index < length; index++) bytes[address + index] = Math.min(text.charCodeAt(index), 127);
  }

  function push(value: unknown, depth: number): void {
    if (typeof value === "string") pushText(value);
    else if (typeof value === "number") wasm["push_number"]!(value);
    else if (typeof value === "boolean") wasm["push_atom"]!(value ? Atom.True : Atom.False);
    else if (typeof value === "function") wasm["push_atom"]!(Atom.Function);
    else if (value === undefined || value === null) wasm["push_atom"]!(value === null ? Atom.Null : Atom.Absent);
    else if (depth < MAX_DEPTH && Array.isArray(value)) {
      const length = spend(depth, value.length);
      for (let index = 0; index < length; index++) push(value[index], depth + 1);
      wasm["push_list"]!(length);
    } else if (depth < MAX_DEPTH && Object.prototype.toString.call(value) === "[object Object]") {
      const names = Object.keys(value);
      const length = spend(depth, names.length);
      for (let index = 0; index < length; index++) {
        pushText(names[index]!);
        push((value as Record<string, unknown>)[names[index]!], depth + 1);
      }
      wasm["push_map"]!(length);
    } else wasm["push_atom"]!(Atom.Opaque);
  }

  /** Each depth has its own budget, so that a huge value cannot crowd out the fields beside it. */
  function spend(depth: number, wanted: number): number {
    const granted = Math.min(wanted, MAX_VALUES_PER_DEPTH - (spent[depth] ??= 0));
    spent[depth] += granted;
    return granted;
  }

  function pushWhole(value: unknown): void {
    spent = [0, 0, 0];
    push(value, 0);
  }

  const wasm = instantiate({
    host: {
      put_number: put,
      put(key: number, keyLength: number, kind: Kind, address: number, length: number) {
        if (kind === Kind.Word) put(key, keyLength, word(address, length));
        else if (kind === Kind.Text) put(key, keyLength, ascii(address, length));
        else if (kind === Kind.Utf8) put(key, keyLength, decodeUtf8(slice(address, length)));
        else if (kind <= Kind.True) put(key, keyLength, kind === Kind.True);
        else {
          const child = kind === Kind.List ? [] : {};
          put(key, keyLength, child);
          parents.push(open);
          open = child;
        }
      },
      close: () => void (open = parents.pop()),
      push_json: (address: number, length: number) => pushWhole(parseJson(slice(address, length))),
    },
  }) as Exports;

  return {
    call<Written extends unknown[]>(name: string, values: unknown[], ...numbers: number[]): Written {
      for (const value of values) pushWhole(value);
      const written: { mistake?: string }[] = (open = []);
      wasm[name]!(...numbers);
      open = undefined;
      const mistake = written[0]?.mistake;
      if (mistake) throw callerMistake(mistake);
      return written as Written;
    },
    write(name, bytes) {
      const address = wasm[name]!(bytes.length);
      memory().set(bytes, address);
    },
  };
}

export function callerMistake(message: string): TypeError {
  return new TypeError(`resilient-fetch: ${message}`);
}
