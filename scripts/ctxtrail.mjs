#!/usr/bin/env node
// The installed `ctxtrail` command.
import { join } from "node:path";
import { root, run, suitableNode } from "./toolchain.mjs";

const node = suitableNode();
await run(node, node, [join(root, "dist", "cli.js"), ...process.argv.slice(2)]);
