import assert from "node:assert/strict";
import { readFileSync } from "node:fs";
import test from "node:test";
import { click, homeOf, inspect, newPage, see, serve } from "./harness.mjs";

test("an incident is found, understood and cleared", async () => {
  const demo = await serve("demo", "--console", "--listen", "127.0.0.1:0");
  let page = await newPage(demo.origin);
  const tab = (name) => click(page.getByRole("navigation", { name: "Queue" }), name);
  const cause = (name) => page.getByRole("row").filter({ has: page.getByRole("link", { name, exact: true }) });
  const confirm = async (reason, name) => {
    await page.getByLabel("Reason").fill(reason);
    await page.getByRole("button", { name }).click();
  };
  await page.goto(demo.address);
  assert.equal(page.url(), homeOf(page) + "/");

  // The overview has trouble first, follows the alarms by itself, and filters as one types.
  await see(page.getByRole("row").nth(1), "alarm firing");
  assert.equal(await page.locator("[data-row]").first().textContent(), "orders");
  await page.keyboard.press("/");
  await page.keyboard.type("no dlq audit");
  await page.waitForFunction(() => document.querySelectorAll("[data-row]").length === 1);
  await page.goto(homeOf(page) + "/");
  await page.keyboard.press("j");
  await page.keyboard.press("Enter");
  await see(page, "Last success");
  await see(page, /checks? passed/);

  await tab("Dead letters");
  await inspect(page, "unread");
  await click(page, "Read the dead letters");
  await see(cause("invalid-country"), "36");
  await inspect(page, "causes");
  const otherTab = await page.context().newPage();
  await otherTab.goto(page.url());
  await page.bringToFront();

  await click(page, "tax-service");
  await see(page, "cannot round");
  await inspect(page, "messages");
  await click(page, /no rate table for CHF, in order/);
  await see(page, /currency is CHF in 100% of these, and in 0% of the rest/);
  await inspect(page, "in-common");
  await page.locator("[data-row]").first().click();
  assert.match(await page.locator("#body").textContent(), /"order_id": 9007199254741\d\d[13579],[^]*"total": \d+\.50,/);
  await see(page.locator(".steps"), "reserve");
  await inspect(page, "message");

  // Before the fix, the canary of each of its two error groups comes back, and the rest stay.
  await tab("Dead letters");
  await click(cause("tax-service"), "Replay…");
  await page.getByLabel("Canary").fill("2");
  assert.ok(await page.locator("#confirm").isDisabled(), "a change has to be previewed");
  await click(page, "Update the preview");
  await see(page, "sqsward dlq replay --queue orders --cause tax-service --canary 2");
  await inspect(page, "replay");
  await confirm("perhaps it has passed", /^Replay \d+ messages/);
  await see(page, /Replayed 4 of \d+ messages, and 4 failed again/);
  await inspect(page, "replay-failed");
  await click(page, "Deploy the fix");
  await see(page, "The fix is deployed");

  // One order is mended by hand, and the others with jq.
  await tab("Dead letters");
  await click(page, "invalid-country");
  await page.locator("[data-row]").first().waitFor();
  await page.waitForLoadState();
  await page.keyboard.press("j");
  await page.keyboard.press("x");
  await see(page, "1 ticked");
  await click(page, "Edit and replay…");
  const editor = page.locator("textarea");
  await editor.fill((await editor.inputValue()).replace('"UK"', '"GB"'));
  await click(page, "Preview the edit");
  await see(page, "The edit changes 1 of 1");
  assert.deepEqual(await page.locator(".removed, .added").allTextContents(), ['-  "country": "UK",', '+  "country": "GB",']);
  await page.waitForLoadState();
  assert.ok(await page.locator(".added").evaluate((line) => line.getBoundingClientRect().bottom < innerHeight), "the change is in view");
  await inspect(page, "edit-one");
  await confirm("UK is GB", "Edit and replay 1 message");
  await see(page, "Replayed 1 message");
  await click(page, "Back to the dead letters");
  await click(cause("invalid-country"), "Edit…");
  await page.getByLabel("jq edit").fill(".country = ");
  await click(page, "Preview the edit");
  await page.getByRole("alert").waitFor();
  await page.getByLabel("jq edit").fill('.country = "GB"');
  await click(page, "Preview the edit");
  await see(page, "The edit changes 35 of 35");
  await inspect(page, "edit-many");
  await confirm("UK is GB", "Edit and replay 35 messages");
  await see(page, "Replayed 35 messages");
  assert.deepEqual(await page.locator(".legend b").allTextContents(), ["35", "35", "0"]);

  // The test orders are downloaded, discarded, brought back and discarded again.
  await click(page, "Back to the dead letters");
  await click(page, "test-order");
  await page.getByLabel("All 12 messages").check();
  await click(page, "Download…");
  await inspect(page, "download");
  const [download] = await Promise.all([page.waitForEvent("download"), confirm("for the load testers", "Download 12 messages")]);
  const saved = readFileSync(await download.path(), "utf8").trim().split("\n").map(JSON.parse);
  assert.deepEqual(saved.map((letter) => letter.cause), Array(12).fill("test-order"));
  await click(page, /^Back$/);
  await click(page, "Discard…");
  await inspect(page, "discard");
  await confirm("from a load test", "Discard 12 messages");
  await see(page, "Discarded 12 messages");
  await inspect(page, "discarded");
  await click(page, "Undo…");
  await see(page, "The archive is kept");
  await inspect(page, "undo");
  await confirm("to be sure", "Restore 12 messages");
  await see(page, "Restored 12 messages");
  await click(page, "Read the dead letters again");
  await click(cause("test-order"), "Discard…");
  await confirm("from a load test", "Discard 12 messages");
  await see(page, "Discarded 12 messages");

  // The other tab still has what it had, and says that there is more recent news.
  await otherTab.reload();
  await see(otherTab, "invalid-country");
  await see(otherTab, "Show the latest");
  await otherTab.close();

  // The redrive goes on without its tab.
  await tab("Redrive");
  await inspect(page, "redrive");
  await page.getByLabel("Per second").fill("25");
  await page.getByLabel("Ramp up to").fill("100");
  await click(page, "Run the checks…");
  await see(page, "Moving takes");
  await inspect(page, "redrive-checks");
  await confirm("tax is fixed", /^Redrive \d+ messages/);
  await see(page, "This goes on if you close the tab");
  await inspect(page, "redrive-running");
  const [address, closed] = [page.url(), page];
  page = Object.assign(await page.context().newPage(), { faults: page.faults });
  await closed.close();
  await page.goto(address);
  await see(page, /Healthy: (\d+) of \1 messages moved/);
  await inspect(page, "redrive-verdict");
  await click(page, "Read the dead letters again");
  await see(page, "No dead letters");
  await inspect(page, "cleared");

  await tab("Queue");
  await confirm("database upgrade", "Pause the workers");
  await see(page, "Paused orders until");
  await click(page, "Back to the queue");
  await see(page, /by you@.*: database upgrade/);
  await inspect(page, "queue");
  await page.keyboard.press("o");
  await see(page, "Need attention");
  await inspect(page, "overview");
  await click(page, /^orders$/);
  await confirm("upgraded", "Resume");
  await see(page, "Resumed orders");

  await page.keyboard.press("h");
  await see(page, "“tax is fixed”");
  const done = ["Resume", "Pause", "Redrive", "Discard", "Import", "Discard", "Download", "Replay", "Replay", "Replay"];
  assert.deepEqual(await page.locator("[data-row]").allTextContents(), done);
  await inspect(page, "history");

  assert.equal(await demo.stop(), 0, demo.stderr);
  await page.locator("#stale").waitFor();
});

test("a deployment is healed by keyboard alone, at a phone's width", async () => {
  const demo = await serve("demo", "--console", "--listen", "127.0.0.1:0");
  const page = await newPage(demo.origin, { viewport: { width: 390, height: 800 } });
  const press = async (name) => {
    await page.getByRole("button", { name }).or(page.getByRole("link", { name })).or(page.getByRole("switch", { name })).first().waitFor();
    for (let tabs = 0; !name.test(await page.evaluate(() => (document.activeElement === document.body ? "" : document.activeElement.textContent))); tabs++) {
      assert.ok(tabs < 60, `Tab does not reach ${name}`);
      await page.keyboard.press("Tab");
    }
    await Promise.all([page.waitForEvent("load"), page.keyboard.press("Enter")]);
  };
  await page.goto(demo.address);
  await press(/^thumbnails$/);
  await see(page, "image-service: this queue uses");
  await inspect(page, "limits");
  await press(/^Jobs$/);
  await page.locator("[data-row]").first().waitFor();
  await inspect(page, "jobs");
  await page.setViewportSize({ width: 390, height: 800 });
  await page.keyboard.press("o");
  await press(/^orders$/);
  await press(/^See why they failed$/);
  await press(/^Read the dead letters$/);
  await see(page, "new in 2.1");
  await press(/^Deploy the fix$/);
  await see(page, "The workers now run 2.2");
  await press(/^Heal…$/);
  await page.locator("#confirm").waitFor();
  await inspect(page, "heal");
  await page.setViewportSize({ width: 390, height: 800 });
  await press(/^Heal up to/);
  // It asks once more if a last failure of the old release has arrived since.
  const verdict = page.locator("#verdict");
  await verdict.or(page.getByText("Nothing was done")).waitFor({ timeout: 90_000 });
  if (!(await verdict.count())) await press(/^Heal up to/);
  await see(page.getByRole("row", { name: /no rate table/ }), "healthy");
  await see(page.getByRole("row", { name: /country UK/ }), "bounced");
  await inspect(page, "healed");
  await press(/^Redrive$/);
  await see(page, "The last heal");
  await inspect(page, "last-heal");
});
