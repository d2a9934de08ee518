// The page of `perfgauge diff`: its verdict and its tables. docs/diff.md describes the data.
"use strict";

const timeName = ({ event }) => (event === "wall" ? "thread time" : "CPU time");

const VERDICT_STYLES = { slower: "more2", new: "more2", faster: "less2", gone: "less2" };

// [style, sentence]
function verdictOf(diff) {
  const culprits = diff.functions.filter((row) => row.regression);
  const gone = diff.functions.findLast((row) => row.verdict === "gone" && row.state && row.state !== "running");
  const fine = gone ? `No regression; the wait in ${gone.function} is gone` : "No regression";
  if (!diff.regression) return diff.conclusive === false ? ["unsure", "Too little data to tell"] : ["fine", fine];
  if (!culprits.length) return ["worse", "Regression in the total"];
  return ["worse", `Regression in ${culprits[0].function}${culprits.length > 1 ? ` and ${culprits.length - 1} more` : ""}`];
}

function sideFigure(title, side, units, clock) {
  const when = side.start > 0 && `${clock.full(side.start)} ${clock.zone.name}`;
  return [title, formatAmount(side.total, units), joinKnown([side.samples !== null && formatCounted(Math.round(side.samples), "sample"), side.seconds > 0 && formatDuration(side.seconds)], " in "), when, side.build_id && `build ${side.build_id.slice(0, 12)}`];
}

function showDiffSummary(data, clock) {
  const { before, after, units, notes, verdict, new_cost: newCost } = data.diff;
  const [style, title] = verdictOf(data.diff);
  byId("title").className = `verdict ${style}`;
  byId("subtitle").textContent = `${before.label} → ${after.label} · in ${units === "seconds" ? timeName(data.diff) : units}`;
  showHeader(data, clock, title, [
    sideFigure("Before (A)", before, units, clock),
    sideFigure("After (B)", after, units, clock),
    ["Change", formatChange(before.total, after.total, units), joinKnown([formatRatio(before.total, after.total), verdict === "same" && "within the noise"])],
    newCost > 0 && ["New cost", formatAmount(newCost, units), "beyond noise and moves"],
  ], notes);
}

function remarkOf(row, units) {
  const moved = joinKnown([row.moved > 0 && formatAmount(row.moved, units), "moved"], " ");
  return joinKnown([
    row.moved_from && `${moved} from ${row.moved_from}`, row.moved_to && `moved to ${row.moved_to}`, row.caller && `under ${row.caller}`,
  ], ", ");
}

// The change, and a bar from the middle: to the right for more.
function changeCell(row, largest, units) {
  const half = largest > 0 ? Math.abs(row.after - row.before) / largest / 2 : 0;
  const filled = styled(element(`span.${VERDICT_STYLES[row.verdict] ?? "same"}`), {
    width: percent(half), "margin-left": percent(row.after > row.before ? 0.5 : 0.5 - half),
  });
  return element("span.share", formatChange(row.before, row.after, units), element("span.bar.signed", filled));
}

// `explorer` is null if there are no stacks.
function changeColumns({ functions, units, by }, explorer) {
  const amount = (number) => formatAmount(number, units);
  const largest = functions.reduce((most, row) => Math.max(most, Math.abs(row.after - row.before)), 0);
  return [
    {
      title: { binary: "Binary", class: "Class" }[by] ?? "Function", style: "wide.code.culprit", value: (row) => row.function,
      cell: (row) => (explorer ? linkButton(row.function, () => explorer.pickRow(row)) : row.function),
    },
    { title: "Binary", style: "text.faint.minor", value: (row) => (by === "binary" ? null : row.binary) },
    numberColumn("Before", (row) => row.before, amount, "number.minor"),
    numberColumn("After", (row) => row.after, amount, "number.minor"),
    { title: "Change", style: "number", value: (row) => row.after - row.before, cell: (row) => changeCell(row, largest, units) },
    { ...numberColumn("Noise", (row) => row.noise, amount, "number.faint.minor"), hint: "The least difference that counts" },
    {
      title: "Verdict", style: "", value: (row) => row.verdict,
      cell: (row) => element(row.verdict === "same" ? "span.faint" : `span.badge.${VERDICT_STYLES[row.verdict] ?? "same"}`, row.verdict),
    },
    { title: "Where", style: "wraps.faint.where", value: (row) => remarkOf(row, units) },
  ];
}

function showChanges(diff, explorer) {
  if (!diff.functions.length) return;
  byId("functions").querySelector("h2").textContent = { binary: "Binaries", class: "Classes" }[diff.by] ?? "Functions";
  byId("functions-about").textContent = "The own cost of each, without what it calls. Click one to find it in the graph." +
    (diff.more > 0 ? ` ${formatCount(diff.more)} smaller ones are left out.` : "");
  const isChosen = (row) => row === explorer?.picked?.row;
  const table = new Table(reveal("functions"), changeColumns(diff, explorer), { limit: 20, isChosen });
  // The unchanged ones go last and by size: in the order of their noise they would all seem to rise.
  const same = diff.functions.filter((row) => row.verdict === "same").sort((a, b) => b.before + b.after - a.before - a.after);
  const rows = [...diff.functions.filter((row) => row.verdict !== "same"), ...same];
  const filter = () => table.show(rows.filter((row) => passesFilter(row.function, row.binary)));
  byId("filter").oninput = filter;
  explorer?.addEventListener("change", filter);
  filter();
}

function showCounters(metrics) {
  if (!metrics.length) return;
  const side = (title, key) => ({
    title, style: "number", value: (row) => row[key], cell: (row) => `${(row.state ?? "exact") === "exact" ? "" : "≈ "}${formatNumber(row[key])}`,
  });
  new Table(reveal("counters"), [
    { title: "Counter", style: "wraps.code", value: (row) => row.name },
    { title: "Units", style: "faint.minor", value: (row) => row.units },
    side("Before", "before"),
    side("After", "after"),
    { title: "Change", style: "number", value: (row) => (row.before > 0 ? row.after / row.before : null), cell: (row) => formatRatio(row.before, row.after) },
  ], { limit: 24 }).show(metrics);
}

function showDiff(data) {
  // The stacks of waits end in such names.
  for (const row of data.diff.functions) row.function += row.state ? ` (${row.state})` : "";
  const profile = new DiffProfile(data.profile, data.diff);
  const explorer = profile.total.before + profile.total.after > 0 ? new DiffExplorer(profile) : null;
  showDiffSummary(data, new Clock(data.zone));
  showChanges(data.diff, explorer);
  showCounters(data.diff.metrics);
  if (explorer) return;
  reveal("empty");
  byId("empty-why").textContent = "Neither side has any stacks.";
}
