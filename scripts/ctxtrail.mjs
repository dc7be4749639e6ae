#!/usr/bin/env node
// The installed `ctxtrail` command.
import { fileURLToPath } from "node:url";
import { run, suitableNode } from "./toolchain.mjs";

const cli = new URL("../dist/cli.js", import.meta.url);
const node = suitableNode();
if (node === process.execPath) await import(cli.href);
else await run(node, node, [fileURLToPath(cli), ...process.argv.slice(2)]);
