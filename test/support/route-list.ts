import { bundle } from "./bundle.ts";
import { config } from "./service.ts";

/** For `useService`: adds the Worker `registry`, which lists the routes that the app has mounted. */
export async function withRouteList() {
  const { script } = await bundle({
    entryPoints: ["test/support/registry-worker.ts"],
    external: ["node:*", "cloudflare:*"],
  });
  return { workers: [{ name: "registry", modules: true, script, compatibilityDate: config.compatibility_date }] };
}
