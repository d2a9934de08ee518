// Numbers, times and states as people read them.
"use strict";

const STATE_MEANINGS = {
  scaled: "counted for part of the time, and scaled up",
  estimated: "from samples, or with some CPU or stretch of time left out",
  unsupported: "this node has no source for it",
  denied: "the agent may not count it, or the reader may not see it",
  starved: "others held the counters",
  paused: "the counters were paused",
  offline: "no CPU that counts it was online",
  not_counting: "the event does not move",
  shed: "there were too few file descriptors",
  node_wide: "it is counted for the node, so no job has a share",
  undefined: "its formula divided by zero",
  unavailable: "its source did not answer",
};

const formatCount = (count) => count.toLocaleString("en-US");
const formatCounted = (count, noun) => `${formatCount(count)} ${noun}${count === 1 ? "" : "s"}`;
const formatState = (state) => state.replace("_", " ");
const joinKnown = (parts, separator = " · ") => parts.filter(Boolean).join(separator);

// "[unknown]" alone says too little where no binary stands beside it.
const formatFrame = ({ name, binary }) => (name === "[unknown]" ? joinKnown([name, binary], " ") : name);

// Three significant digits and an SI prefix.
function formatNumber(number) {
  let rounded = Number(number.toPrecision(3));
  let power = 0;
  for (; Math.abs(rounded) >= 1000 && power < 6; power++) rounded /= 1000;
  return Number(rounded.toPrecision(3)) + ["", "k", "M", "G", "T", "P", "E"][power];
}

// Rounding never turns some into none, or most into all.
function formatShare(part, whole) {
  const percent = whole > 0 ? (100 * part) / whole : 0;
  if (percent > 0 && percent < 0.05) return "<0.1%";
  if (percent < 100 && percent >= 99.95) return ">99.9%";
  return `${percent.toFixed(1)}%`;
}

function formatDuration(seconds) {
  if (seconds > 0 && seconds < 0.9995) return `${Number((seconds * 1000).toPrecision(3))} ms`;
  if (seconds < 120) return `${Number(seconds.toFixed(1))} s`;
  const units = [[86400, "d"], [3600, "h"], [60, "min"], [1, "s"]];
  const first = units.findIndex(([length]) => seconds >= 2 * length);
  const [[large, largeName], [small, smallName]] = units.slice(first);
  const rounded = Math.round(seconds / small) * small;
  const rest = (rounded % large) / small;
  return `${formatCount(Math.floor(rounded / large))} ${largeName}${rest ? ` ${rest} ${smallName}` : ""}`;
}

// What a weight stands for, or false if it is only a count.
function formatWeight(weight, event) {
  if (event.name === "alloc") return `about ${formatNumber(weight)}B`;
  return event.is_time && `about ${formatDuration(weight / 1e9)} of ${event.name === "wall" ? "thread" : "CPU"} time`;
}

const formatThreads = (threads) => (threads >= 10 ? threads.toFixed(0) : threads.toFixed(2));

// An amount of a comparison, whose units are "seconds" or what is counted.
function formatAmount(amount, units) {
  if (units !== "seconds") return formatNumber(amount) + (units === "bytes" ? "B" : "");
  return amount >= 0.9995 && amount < 10 ? `${amount.toFixed(2)} s` : formatDuration(amount);
}

function formatChange(before, after, units) {
  const change = Math.abs(after - before) > 1e-9 * after ? after - before : 0;
  return `${change > 0 ? "+" : change < 0 ? "−" : ""}${formatAmount(Math.abs(change), units)}`;
}

// "+60%" or "×12", and "" where there was nothing before.
function formatRatio(before, after) {
  if (!(before > 0)) return "";
  if (after >= 10 * before) return `×${formatNumber(after / before)}`;
  const change = Math.abs(100 * (after / before - 1));
  return change < 0.05 ? "0%" : `${after < before ? "−" : "+"}${change.toFixed(change < 1 ? 1 : 0)}%`;
}

// Times in the zone that the report was made in, so that they agree with that machine's logs.
class Clock {
  constructor(zone) {
    this.zone = zone;
  }

  full(time) {
    const date = new Date((time + this.zone.offset) * 1000);
    return Number.isNaN(date.getTime()) ? "?" : date.toISOString().slice(0, 19).replace("T", " ");
  }

  period(start, end) {
    const [from, to] = [this.full(start), this.full(end)];
    return `${from} to ${from.slice(0, 10) === to.slice(0, 10) ? to.slice(11) : to} ${this.zone.name}`;
  }

  // At most four round times, as {time, label}.
  ticks(start, end) {
    const steps = [1, 2, 5, 10, 15, 30, 60, 120, 300, 600, 900, 1800, 3600, 7200, 10800, 21600, 43200];
    const least = (end - start) / 4;
    const step = steps.find((each) => each >= least) ?? Math.ceil(least / 86400) * 86400;
    const ticks = [];
    const first = Math.ceil((start + this.zone.offset) / step) * step - this.zone.offset;
    for (let time = first; time < end; time += step) ticks.push({ time, label: this.tickLabel(time, step) });
    return ticks;
  }

  tickLabel(time, step) {
    if (step < 86400) return this.full(time).slice(11, step < 60 ? 19 : 16);
    return new Date((time + this.zone.offset) * 1000).toLocaleDateString("en-US", { month: "short", day: "numeric", timeZone: "UTC" });
  }
}

// A count is shown per second, so that stretches of any length compare.
function unitsOf(metric) {
  if (metric.name === "cpu_seconds") return "cores";
  return metric.kind === "count" ? `${metric.units}/sec` : metric.units;
}

// The number of a window's or a job's metric, or null.
const metricValue = (subject, name) => subject.metrics?.[name]?.value ?? null;
