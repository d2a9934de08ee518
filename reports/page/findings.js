// What the alerts found in the report's time or job. docs/findings.md describes a finding.
"use strict";

const FINDINGS_SHOWN = 5; // until more are asked for
const CLOSING_MEANINGS = {
  recovered: "back at the usual level",
  accepted: "the new level became the usual one",
  lapsed: "its workload or rule went away",
};

const isOpen = (finding) => finding.state === "open";
const severityStyle = (finding) => (finding.severity === "critical" ? "critical" : "warning");
const findingEnd = (finding) => (isOpen(finding) ? Infinity : finding.closed_at ?? finding.detected_at);

function findingEntry(finding, clock) {
  const when = isOpen(finding) ? `since ${clock.full(finding.time)} ${clock.zone.name}` : clock.period(finding.time, findingEnd(finding));
  return element(`li.finding.${severityStyle(finding)}.${isOpen(finding) ? "" : "closed"}`,
    element("p.faint", element("span.badge", `${finding.state} · ${finding.severity}`), joinKnown([when, CLOSING_MEANINGS[finding.state]])),
    element("p.evidence", finding.text),
    finding.command && element("p.faint", "Next: ", element("code.code", finding.command)));
}

// An empty list means "none" only for the time in which the alerts were at work.
function explainNoFindings({ watched_seconds: watched }, window) {
  const of = window.id ? "this job" : "this time";
  if (!(watched > 0)) return `Not known: history has no sign that the alerts were watching in ${window.id ? "this job's time" : of}.`;
  const part = watched < 0.9 * window.seconds ? `, but the alerts watched only ${formatDuration(watched)} of it` : "";
  return `None for ${of}${part}. A workload can only have one once its usual level has been learnt.`;
}

function showFindings({ findings, window }, clock) {
  if (!findings) return;
  reveal("findings");
  const about = byId("findings-about");
  if (findings.trouble) about.textContent = `Not known, as history did not give them: ${findings.trouble}`;
  else if (!findings.list.length) about.textContent = explainNoFindings(findings, window);
  else about.textContent = joinKnown([
    "Lasting changes for the worse, in their state when this page was made.", findings.more > 0 && `${formatCount(findings.more)} earlier ones are left out.`], " ");
  const rank = (finding) => (isOpen(finding) ? 1 + (finding.severity === "critical") : 0);
  const entries = [...findings.list].sort((a, b) => rank(b) - rank(a)).map((finding) => findingEntry(finding, clock));
  byId("findings-list").append(...entries.slice(0, FINDINGS_SHOWN));
  const more = Object.assign(byId("findings-more"), { hidden: entries.length <= FINDINGS_SHOWN, textContent: `Show all ${entries.length}` });
  more.onclick = () => {
    byId("findings-list").append(...entries);
    more.hidden = true;
  };
}

// A bar over the chart for each finding's time. The chart of its own metric is shaded too.
function findingMarks(findings, metric, x) {
  const within = (time) => Math.min(Math.max(x(time), 0), 1);
  return findings.filter((finding) => x(finding.time) < 1 && x(findingEnd(finding)) > 0)
    .sort((a, b) => (a.severity === "critical") - (b.severity === "critical"))
    .map((finding) => styled(element(`div.mark.${severityStyle(finding)}.${finding.metric === metric.name ? "own" : ""}`), {
      left: percent(within(finding.time)), width: percent(within(findingEnd(finding)) - within(finding.time)),
    }));
}

// Lines for a chart's tooltip.
function describeFindingsAt(findings, time) {
  const open = findings.filter((finding) => finding.time <= time && time < findingEnd(finding));
  return [
    ...open.slice(0, 3).map((finding) => element(`div.finding.${severityStyle(finding)}`, finding.text)),
    open.length > 3 && element("div.faint", `and ${open.length - 3} more findings`),
  ];
}
