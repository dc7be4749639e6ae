// The pages about a whole project, on a week with a bad release in it.
import { beforeAll, expect, test } from "vitest";
import { flawsOf, HTML, LOOKS, screenshot, useViewer } from "../support/browser.ts";
import { assistant, calls, result, Run, schema, system, user } from "../support/chat.ts";
import { sharedDatabases, useService } from "../support/service.ts";
import { DAY_MS, supportChat, together, week } from "../support/week.ts";

const START = Math.floor(Date.now() / DAY_MS - 8) * DAY_MS;
const HOME = "/projects/default";
const service = useService({ databases: sharedDatabases(2) });
const { signedIn } = useViewer(service);

const pagesOf = (home, problem) => ({
  problems: home,
  problem: `${home}/problems/${problem}`,
  releases: `${home}/releases`,
  days: `${home}/stats`,
  customers: `${home}/stats?group_by=metadata.customer`,
  prompts: `${home}/prompts`,
});
let pages;

beforeAll(async () => {
  const refused = supportChat("refused", START + DAY_MS);
  refused.steps[1].status = 500;
  const unpriced = supportChat("unpriced", START + 5 * DAY_MS, { version: "1.1" });
  unpriced.steps[1].request = unpriced.steps[1].request.replace(/"model":"[^"]*"/, '"model":"our-own"');
  unpriced.steps[1].response = undefined;
  await service.store(together([...week(START, { chatsADay: 7 }), refused, unpriced]));
  pages = pagesOf(HOME, (await service.call("list_problems")).problems[0].problem_id);
});

async function follow(page, name, url) {
  await page.getByRole("link", { name, exact: true }).first().click();
  await page.waitForURL(url);
}
const rowText = (page, table, text) =>
  page.getByRole("region", { name: table }).locator("tr", { hasText: text }).first().innerText();
const mainText = (page) => page.locator("main").innerText();

test("a person goes from the first page to a problem, its traces, one of them and back", async () => {
  const page = await signedIn("/");
  const title = "A tool's result is cut before the model sees it";
  expect(await page.getByLabel("From (UTC)").inputValue()).toBe("30d");
  expect(await rowText(page, "Problems", title)).toMatch(/high.*tool read_policy.*22.*43%.*≥ \$0\.4.*1\.1/s);
  expect(await page.getByRole("img", { name: "Traces a day: 0, 0, 0, 0, 7, 8, 7" }).count()).toBe(1);
  expect(await mainText(page)).toContain("Some totals are lower bounds");

  await follow(page, title, /problems\//);
  const id = pages.problem.split("/").at(-1);
  expect(await mainText(page)).toMatch(new RegExp(`Raise the limit.*ctxtrail problems mute ${id} `, "s"));
  await page.locator(".column", { hasText: "8 traces" }).click();
  await page.waitForURL(/problem_id=/);
  expect(await page.locator("tbody tr").count()).toBe(8);
  await follow(page, "unpriced", /traces\/unpriced/);
  await follow(page, "Seen in 22 traces", `**${pages.problem}`);
  expect(page.faults).toEqual([]);
});

test("releases are judged side by side, statistics regroup, and a prompt shows its edit", async () => {
  const page = await signedIn(pages.releases);
  expect(await rowText(page, "Comparison", "With findings")).toMatch(/worse\s+1 \(3%\)\s+22 \(100%\)/);
  expect(await rowText(page, "Comparison", "Model time")).toContain("no rise");
  await page.getByLabel("From (UTC)").fill("4d");
  await page.keyboard.press("Enter");
  await page.getByText("Choose two releases").waitFor();

  await follow(page, "Statistics", /stats/);
  await page.getByLabel("Group by").selectOption("customer (metadata)");
  await page.getByRole("button", { name: "Apply" }).click();
  await page.waitForURL(/metadata.customer/);
  expect(await page.locator("tbody tr").first().innerText()).toMatch(/^c_3\s+16\s/);
  await follow(page, "c_3", /traces/);
  expect(await page.locator("tbody tr").count()).toBe(16);

  await follow(page, "Prompts", /prompts/);
  expect(await page.locator("del, ins").allInnerTexts()).toEqual([
    "Never promise what the policy does not say",
    "Keep every answer under two sentences",
  ]);
  expect(page.faults).toEqual([]);
});

test("every page says that a database is down, and no release is judged then", async () => {
  const page = await signedIn(HOME);
  await service.setDatabases({ down: ["SHARED_DB_2"] });
  try {
    for (const path of Object.values(pages)) {
      await page.goto(service.url + path);
      expect(await mainText(page), path).toContain("a database that did not answer: SHARED_DB_2");
    }
    await page.goto(service.url + pages.releases);
    expect(await rowText(page, "Comparison", "With findings")).toContain("not judged");
  } finally {
    await service.setDatabases({ down: [] });
  }
});

test("HTML in a captured field stays text, and read-redacted gets no tool, prompt or metadata value", async () => {
  const secret = `secret${HTML}`;
  const call = calls(["c1", secret, {}]);
  function chat(release) {
    const opening = [system(`Be kind. ${secret.repeat(release)}`), user("Hi")];
    const record = {
      agent_name: HTML,
      agent_version: `${release}${HTML}`,
      metadata: { customer: `a ${secret}` },
      params: { tools: [schema(secret), schema(`${secret}${release}`)] },
    };
    return new Run(`${HTML}${release}`, START + release)
      .step(opening, call, record)
      .tool(secret, {}, HTML.repeat(9))
      .step([...opening, call, result("c1", HTML)], assistant("Yes"), record);
  }
  const { key } = await service.newKey("admin", "hostile");
  await service.store(together([chat(1), chat(2)]), { key });
  const { problems } = await service.json("/v1/problems", { key });
  const { days: _days, ...paths } = pagesOf("/projects/hostile", problems[0].problem_id);
  const reader = await signedIn(paths.problems, {}, key);
  const redacted = await signedIn(paths.problems, {}, (await service.newKey("read-redacted", "hostile")).key);
  for (const path of Object.values(paths)) {
    await reader.goto(service.url + path);
    expect(await mainText(reader), path).toContain(secret);
    expect([await reader.locator("img").count(), await reader.locator("script").count(), reader.faults]).toEqual([
      0,
      1,
      [],
    ]);
    const reply = await redacted.goto(service.url + path);
    expect([reply.status(), await reply.text()], path).toEqual([
      path === paths.customers ? 403 : 200,
      expect.not.stringContaining("secret"),
    ]);
  }
});

test.each(LOOKS)("every page fits its window and passes axe: %s", async (look, options) => {
  const page = await signedIn(HOME, options);
  for (const [name, path] of Object.entries(pages)) {
    await page.goto(service.url + path);
    await screenshot(page, `${name}-${look}`);
    expect(await flawsOf(page), name).toEqual([]);
  }
});
