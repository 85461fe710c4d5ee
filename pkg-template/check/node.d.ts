// The parts of Node in use, so that the package needs no types of Node's.

declare module "node:process" {
  const process: { readonly argv: string[]; exitCode: number };
  export default process;
}

declare module "node:util" {
  export function parseArgs(config: { args: string[]; options: object; allowPositionals: true }): {
    values: object;
    positionals: string[];
  };
}
