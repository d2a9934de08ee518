// A small chart for each metric, on one time axis and with one cursor.
"use strict";

// The points as {start, end, state, level, least, most}. `level` is null where there is no value.
function stretchesOf({ metric, step, points }) {
  return points.map((point, index) => {
    const measuredEnd = point.start + Math.max(Math.round(point.seconds), 1);
    const stepEnd = Math.max(measuredEnd, (Math.floor(point.start / step) + 1) * step);
    const next = points[index + 1]?.start;
    // A point stands for its whole step, and a step that has none is a gap.
    const end = next === undefined ? measuredEnd : next - stepEnd >= step ? stepEnd : next;
    const per = metric.kind === "count" ? point.seconds : 1;
    const level = point.value === null || point.seconds <= 0 ? null : point.value / per;
    const [least, most] = [point.min, point.max].map((bound) => (bound === null ? level : bound / per));
    return { start: point.start, end, seconds: point.seconds, state: point.state, level, least, most };
  });
}

// To the end of an axis. A little may stick out, or two busy CPUs would often get an axis to 3.
function roundUp(number) {
  const power = 10 ** Math.floor(Math.log10(number));
  return [1, 1.5, 2, 3, 4, 6, 8, 10].find((factor) => factor * power >= number * 0.97) * power;
}

// Lists of stretches that have values and follow each other.
function unbroken(stretches) {
  const lists = [];
  for (const stretch of stretches.filter((each) => each.level !== null)) {
    if (lists.at(-1)?.at(-1).end === stretch.start) lists.at(-1).push(stretch);
    else lists.push([stretch]);
  }
  return lists;
}

function svgElement(tag, attributes) {
  const made = document.createElementNS("http://www.w3.org/2000/svg", tag);
  for (const [name, value] of Object.entries(attributes)) made.setAttribute(name, value);
  return made;
}

class Chart {
  // `axis` is {start, end, clock, findings}.
  constructor(metric, reading, stretches, axis) {
    Object.assign(this, { metric, reading, stretches, axis });
    this.known = stretches.filter((each) => each.level !== null);
    this.level = element("div.level.name");
    this.cursor = element("span.cursor", { hidden: true });
    this.plot = stretches.length > 1 && this.known.length > 0 && this.drawPlot();
    const title = element("h3.name", { title: `${metric.name}: ${metric.description}` }, metric.title);
    this.element = element("div.chart", title, this.level, this.plot, element("p.caveat", this.caveat()));
    this.point(null);
  }

  x(time) {
    return (time - this.axis.start) / (this.axis.end - this.axis.start);
  }

  drawPlot() {
    const [lowest, highest] = [Math.min(...this.known.map((each) => each.least)), Math.max(...this.known.map((each) => each.most))];
    const bottom = lowest < 0 ? -roundUp(-lowest) : 0;
    const top = highest > 0 ? roundUp(highest) : bottom < 0 ? 0 : 1;
    const y = (level) => (top - level) / (top - bottom);
    const svg = svgElement("svg", { viewBox: "0 0 1 1", preserveAspectRatio: "none", role: "img", "aria-label": `${this.metric.title} over time` });
    svg.append(...Object.entries(this.paths(y)).map(([name, d]) => svgElement("path", { class: name, d })));
    const ticks = this.axis.clock.ticks(this.axis.start, this.axis.end).filter(({ time }) => this.x(time) < 0.95);
    return element("div.plot", ...findingMarks(this.axis.findings, this.metric, (time) => this.x(time)), svg, this.cursor,
      ...[bottom, top].map((level) => styled(element("span.y", formatNumber(level)), { top: percent(y(level)) })),
      ...ticks.map(({ time, label }) => styled(element("span.x", label), { left: percent(this.x(time)) })));
  }

  paths(y) {
    const lists = unbroken(this.stretches);
    const steps = (list, levelOf) => list.flatMap((each) => [each.start, each.end].map((time) => `${this.x(time)} ${y(levelOf(each))}`));
    const band = (upper, lower) => lists.map((list) => `M${[...steps(list, upper), ...steps(list, lower).reverse()].join("L")}Z`).join("");
    const edges = [0, ...lists.flatMap((list) => [this.x(list[0].start), this.x(list.at(-1).end)]), 1];
    return {
      gap: edges.map((edge, index) => (index % 2 ? `H${edge}V1H${edges[index - 1]}Z` : `M${edge} 0`)).join(""),
      grid: "M0 0H1M0 .5H1M0 1H1",
      area: band((each) => each.level, () => 0),
      range: band((each) => each.most, (each) => each.least),
      line: lists.map((list) => `M${steps(list, (each) => each.level).join("L")}`).join(""),
    };
  }

  caveat() {
    const { state, coverage } = this.reading;
    const reasons = new Set(this.stretches.filter((each) => each.level === null).map((each) => formatState(each.state)));
    if (this.stretches.some((each, index) => this.stretches[index + 1]?.start > each.end)) reasons.add("not recorded");
    return joinKnown([
      state !== "exact" && joinKnown([state, coverage < 1 && `${formatShare(coverage, 1)} counted`], ", "),
      reasons.size && `gaps: ${[...reasons].join(", ")}`,
    ]);
  }

  // A count's rate is over the time in which it was counted.
  mean() {
    if (this.metric.kind !== "count") return this.reading.value;
    const seconds = this.known.reduce((sum, each) => sum + each.seconds, 0);
    return seconds > 0 ? this.known.reduce((sum, each) => sum + each.level * each.seconds, 0) / seconds : null;
  }

  say(level, remark) {
    this.level.replaceChildren(element("b", level === null ? "–" : formatNumber(level)), ` ${joinKnown([level !== null && unitsOf(this.metric), remark])}`);
  }

  // Shows the value at a time, or with null the mean.
  point(time) {
    this.cursor.hidden = time === null;
    if (time === null) return this.say(this.mean(), this.plot && "mean");
    styled(this.cursor, { left: percent(this.x(time)) });
    const stretch = this.at(time);
    return this.say(stretch?.level ?? null, stretch ? stretch.state !== "exact" && formatState(stretch.state) : "not recorded");
  }

  at(time) {
    return this.stretches.find((each) => each.start <= time && time < each.end);
  }

  describe(time) {
    const stretch = this.at(time);
    if (!stretch) return [element("div", `Nothing was recorded at ${this.axis.clock.full(time)}`)];
    const { level, least, most, state } = stretch;
    return [
      element("div.faint", this.axis.clock.period(stretch.start, stretch.end)),
      element("b", level === null ? "No value" : `${formatNumber(level)} ${unitsOf(this.metric)}`),
      least < most && element("div", `from ${formatNumber(least)} to ${formatNumber(most)}`),
      STATE_MEANINGS[state] && element("div", `${formatState(state)}: ${STATE_MEANINGS[state]}`),
    ];
  }
}

function followPointer(charts, axis) {
  for (const chart of charts) {
    chart.plot.onpointermove = (event) => {
      const { left, width } = chart.plot.getBoundingClientRect();
      const time = axis.start + Math.min(Math.max((event.clientX - left) / width, 0), 0.9999) * (axis.end - axis.start);
      charts.forEach((each) => each.point(time));
      showTooltip(event.clientX, event.clientY, [...chart.describe(time), ...describeFindingsAt(axis.findings, time)]);
    };
    chart.plot.onpointerleave = () => {
      charts.forEach((each) => each.point(null));
      hideTooltip();
    };
  }
}

// One line for each reason that metrics have no chart.
function explainMissing(trends, window) {
  const titles = new Map();
  for (const { metric, trouble } of trends) {
    const { state, value } = window.metrics[metric.name];
    const reason = value === null ? `${formatState(state)}: ${STATE_MEANINGS[state] ?? "no value"}` : trouble;
    titles.set(reason, [...(titles.get(reason) ?? []), metric.title]);
  }
  return [...titles].map(([reason, list]) => `No chart of ${list.join(", ")} (${reason}).`);
}

function showTrends({ trends, window, findings }, clock) {
  if (!trends?.length) return;
  reveal("trends");
  const drawn = trends.filter((trend) => trend.points);
  const stretches = drawn.map(stretchesOf);
  const axis = { clock, findings: findings?.list ?? [], start: Math.min(...stretches.map((list) => list[0].start)), end: Math.max(...stretches.map((list) => list.at(-1).end)) };
  const charts = drawn.map(({ metric }, index) => new Chart(metric, window.metrics[metric.name], stretches[index], axis));
  const plotted = charts.filter((chart) => chart.plot);
  const rows = Math.ceil(charts.length / (plotted.length ? 5 : 6));
  styled(byId("charts"), { "--columns": Math.max(Math.ceil(charts.length / rows), 3) }).append(...charts.map((chart) => chart.element));
  followPointer(plotted, axis);
  if (plotted.length) byId("trends-about").textContent = `In steps of ${formatDuration(drawn[0].step)}, with counts per second. Point at a chart to read all of them at that time.${axis.findings.length ? " A bar above marks the time of a finding." : ""}`;
  else if (charts.length) byId("trends-about").textContent = "History has this time as one step. A longer one, such as --since -1h, gives charts.";
  fillList("trends-missing", explainMissing(trends.filter((trend) => !trend.points), window));
}
