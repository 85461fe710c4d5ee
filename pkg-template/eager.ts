// Importing this puts the core in a page's bundle. Only a production build for browsers leaves it out, and that build
// has shell/eager.ts in place of this file.

// oxlint-disable-next-line unicorn/require-module-specifiers
export {};
