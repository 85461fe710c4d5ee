/** A URL may hold a credential, and a status may be logged. */
export function hideLocation<Fields extends { location?: string }>(status: Fields): Fields {
  return status.location === undefined ? status : Object.defineProperty(status, "location", { enumerable: false });
}
