/** One value for all copies of the package: its ESM and CommonJS builds, or a page's shell and core. */
export function sharedState<State>(name: string, make: () => State): State {
  return ((globalThis as Record<symbol, unknown>)[Symbol.for(`resilient-fetch.${name}`)] ??= make()) as State;
}
