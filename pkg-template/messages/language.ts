/** The built-in language for a locale such as `vi`, `th-TH` or `vi_VN.UTF-8`. */
export function languageOf(locale: string | null | undefined): "en" | "vi" | "th" {
  return (/^\s*(vi|th)(?![a-z])/i.exec(locale ?? "")?.[1]?.toLowerCase() ?? "en") as "en" | "vi" | "th";
}
