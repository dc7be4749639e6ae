import { join } from "node:path";
import { chromium } from "playwright-core";
import { afterAll, beforeAll } from "vitest";
import { findChromium } from "../../scripts/chromium.mjs";

/** Gives a function that opens a page with no cookies. */
export function useBrowser() {
  let browser;
  beforeAll(async () => {
    const args = ["--disable-quic", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1, EXCLUDE localhost"];
    const executablePath = findChromium();
    if (!executablePath) throw new Error("Chromium was not found. Put it on PATH, or name it in CHROMIUM.");
    browser = await chromium.launch({ executablePath, args });
  });
  afterAll(() => browser?.close());
  return async (options = {}) =>
    (await browser.newContext({ viewport: { width: 900, height: 700 }, ...options })).newPage();
}

/** Saves a picture of the page, if SCREENSHOTS names a folder. */
export async function screenshot(page, name) {
  if (process.env.SCREENSHOTS)
    await page.screenshot({ path: join(process.env.SCREENSHOTS, `${name}.png`), fullPage: true });
}
