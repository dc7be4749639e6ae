import { InMemoryLogRecordExporter, LoggerProvider, SimpleLogRecordProcessor } from "@opentelemetry/sdk-logs";
import { MeterProvider, MetricReader } from "@opentelemetry/sdk-metrics";
import { expect, test } from "vitest";
import { LensFleet } from "../../sdk/src/core/lens/fleet.ts";
import { exportLens } from "../../sdk/src/lens/otel.ts";
import { lensWith } from "../support/lens.ts";

test("a fleet ranks its windows, tells when they degrade and recover, and survives a snapshot", () => {
  const fleet = new LensFleet();
  const events = [];
  for (const name of ["instanceDegraded", "instanceRecovered", "instanceDisposed", "fleetDegraded", "fleetRecovered"])
    fleet.on(name, ({ label = "" }) => events.push(`${name} ${label}`.trim()));
  const [calm, full, hurt] = [lensWith(4), lensWith(4, { capacity: 10 }), lensWith(4)];
  for (const [label, lens] of Object.entries({ calm, full, hurt })) fleet.register(label, lens);
  expect(() => fleet.register("calm", calm)).toThrow(/in use/);
  expect(fleet.assessFleet({ cached: true })).toMatchObject({
    assessedCount: 0,
    instances: Array(3).fill({ status: "no-report" }),
  });

  hurt.recordLoss(0.4);
  const report = fleet.assessFleet();
  expect(report).toMatchObject({
    ranking: [{ label: "hurt", rank: 1 }, {}, {}],
    hotspots: [{ label: "full", highestSeverity: "critical" }, { label: "hurt" }],
    aggregate: {
      continuity: {
        min: 0.6,
        minInstance: "hurt",
        mean: expect.closeTo(2.6 / 3),
        stddev: expect.closeTo(0.4 / Math.sqrt(3)),
      },
    },
    capacityOverview: { totalCapacity: 2_000_010, overCapacityCount: 1 },
  });
  expect(LensFleet.fromSnapshot(JSON.parse(JSON.stringify(fleet.snapshot()))).assessFleet({ cached: true })).toEqual({
    ...report,
    cached: true,
  });

  full.setCapacity(1e6);
  fleet.assessFleet();
  calm.dispose();
  expect([events, fleet.get("calm")]).toEqual([
    [
      "instanceDegraded full",
      "instanceDegraded hurt",
      "fleetDegraded",
      "instanceRecovered full",
      "fleetRecovered",
      "instanceDisposed calm",
    ],
    undefined,
  ]);
});

class Reader extends MetricReader {
  async onForceFlush() {}
  async onShutdown() {}
}

test("the real OpenTelemetry SDK gets every metric and log record, until the adapter is stopped", async () => {
  const [reader, exporter] = [new Reader(), new InMemoryLogRecordExporter()];
  const logs = new LoggerProvider({ processors: [new SimpleLogRecordProcessor({ exporter })] });
  const lens = lensWith(4, { capacity: 10 });
  const options = { meter: new MeterProvider({ readers: [reader] }).getMeter("test"), logger: logs.getLogger("test") };
  exportLens(lens, { ...options, label: "planner" });
  exportLens(lens, { ...options, label: "stopped" })();
  lens.setTask("work");
  lens.assess();
  lens.evict("s0");
  lens.restore("s0");
  lens.compact("s1", "short");
  lens.setCapacity(1e6);
  const { composite } = lens.assess();
  lens.dispose();

  const { metrics } = (await reader.collect()).resourceMetrics.scopeMetrics[0];
  expect(
    Object.fromEntries(
      metrics.map(({ descriptor, dataPoints }) => [descriptor.name.replace("context_lens.", ""), dataPoints[0].value]),
    ),
  ).toMatchObject({
    composite,
    segment_count: 4,
    pattern_count: 0,
    evictions_total: 1,
    compactions_total: 1,
    restorations_total: 1,
    pattern_activations_total: 1,
    assess_count: 2,
    task_changes_total: 1,
    assess_duration_ms: { count: 2 },
  });
  expect([
    metrics.length,
    ...new Set(
      metrics.flatMap(({ dataPoints }) => dataPoints.map(({ attributes }) => attributes["context_lens.window"])),
    ),
  ]).toEqual([16, "planner"]);
  await logs.forceFlush();
  expect(
    exporter
      .getFinishedLogRecords()
      .map(({ severityText, body }) => `${severityText} ${body.slice(13)}`)
      .filter((line) => !line.includes("budget")),
  ).toEqual([
    "INFO task.changed",
    "WARN pattern.activated",
    "WARN capacity.warning",
    "INFO pattern.resolved",
    "INFO instance.disposed",
  ]);
});
