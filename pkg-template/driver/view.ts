import type { Mode, Round } from "../generated/client.js";
import type { CallOptions, ClientOptions, ResilientInit } from "../types/options.js";
import { type Defaults, Description, type Input, readArguments } from "./arguments.js";
import { Call } from "./call.js";
import type { Preview, RoundHooks } from "./client-link.js";
import { checkIsObject, type Context } from "./context.js";
import { bodyDigest, boundaryIn, storedFingerprint } from "./fingerprint.js";

/** A client's shared state, under one set of call defaults. */
export class View implements Defaults {
  readonly context: Context;
  readonly options: ClientOptions;
  readonly layers: Defaults["layers"];

  constructor(context: Context, layers?: Defaults["layers"]) {
    this.context = context;
    this.layers = layers;
    this.options = layers ? Object.assign({}, context.options, ...layers) : context.options;
  }

  with(given: CallOptions): View {
    checkIsObject(given);
    const layer = Object.fromEntries(Object.entries(given).filter(([, value]) => value !== undefined));
    this.context.instance.enter((client) => client.checkLayer(layer));
    return new View(this.context, [...(this.layers ?? []), layer]);
  }

  /** Makes a call, which waits for `start`. A caller's mistake throws, with nothing sent. */
  open(mode: Mode, input: Input, init: ResilientInit | undefined, hooks?: RoundHooks): Call {
    const { context } = this;
    const { instance } = context;
    let given = readArguments(mode, input, init, this);
    if (!hooks && context.mayHaveForgotten(given.options.jobId)) {
      given = { ...given, given: { ...given.given, resume: true } };
    }
    const described = new Description(given, hooks && this.#roundOf(hooks));
    instance.enter((client) => client.open(described, given.waitedMs));
    return new Call(context, instance, described.job!, given, hooks);
  }

  preview(input: Input, init: ResilientInit): Preview {
    const call = readArguments("send", input, init, this);
    const [described, boundary] = [new Description(call), boundaryIn(call.headers)];
    const plan = this.context.instance.enter((client) => client.preview(described));
    return {
      call,
      plan,
      fingerprint: (body) => storedFingerprint({ ...call, url: plan.url }, body ?? ""),
      recall: (body, owner) =>
        this.context.instance.enter((client) => client.recall(described, bodyDigest(body ?? "", boundary), owner)),
    };
  }

  #roundOf(hooks: RoundHooks): Round {
    const { checkpoint, polled, owner, headersAreClients = false, deadlineIsDefault = false } = hooks;
    const given = { hasHeaders: !!hooks.headers, hasRefresh: !!hooks.refresh, hasGate: !!hooks.gate };
    return { checkpoint, polled, owner, headersAreClients, deadlineIsDefault, ...given };
  }
}
