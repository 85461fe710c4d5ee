export function callerMistake(message: string): TypeError {
  return new TypeError(`resilient-fetch: ${message}`);
}
