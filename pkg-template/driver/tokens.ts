// A rough count of a request's tokens. The policy corrects it by what the server's headers say.

const ASCII_PER_TOKEN = 4;
/** This many base64 characters in a row are a file, whose length says little of its cost. */
const FILE_RUN = 1000;
const FILE_TOKENS = 1000;
const OUTPUT_LIMIT = /"max_?(?:completion_|output_?|new_)?tokens"\s*:\s*(\d{1,9})/i;

export function inputTokens(json: string): number {
  let [ascii, others] = [0, 0];
  for (let index = 0, run = 0; index < json.length; index++) {
    const code = json.charCodeAt(index);
    const isEscaped = code === 0x5c && json[index + 1] === "u";
    if (isEscaped) index += 5;
    if (isEscaped || code > 0x7f) others++;
    else ascii++;
    run = isBase64(code) ? run + 1 : 0;
    if (run === FILE_RUN) {
      [ascii, others, run] = [ascii - FILE_RUN, others + FILE_TOKENS, 0];
      index = json.indexOf('"', index);
      if (index < 0) break;
    }
  }
  return Math.ceil(ascii / ASCII_PER_TOKEN) + others;
}

/** `max_tokens`, under any provider's name for it, or 0. */
export function outputTokens(json: string): number {
  const start = json.indexOf('"max');
  return start < 0 ? 0 : Number(OUTPUT_LIMIT.exec(json.slice(start))?.[1] ?? 0);
}

/** A letter, a digit, `/` or `+`. */
function isBase64(code: number): boolean {
  const lower = code | 0x20;
  return (lower >= 0x61 && lower <= 0x7a) || (code >= 0x2f && code <= 0x39) || code === 0x2b;
}
