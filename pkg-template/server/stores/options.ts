import { callerMistake } from "../../core/mistake.js";

/** For a function that must work before the policy is loaded. */
export function checkedOptions<Options extends object>(
  owner: string,
  options: Options,
  names: readonly (keyof Options)[],
): Options {
  if (typeof options !== "object" || !options) throw callerMistake(`${owner}'s options must be an object`);
  const unknown = Object.keys(options).find((name) => !names.includes(name as keyof Options));
  if (unknown !== undefined) throw callerMistake(`option "${unknown}" is unknown`);
  return options;
}
