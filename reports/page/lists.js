// The tables of jobs, phases, builds and source files.
"use strict";

const RUN_UNATTRIBUTED = 0;
const RUN_SYSTEM = 1;

// Whose the node's work was: its jobs, then the system, the unattributed and the other jobs.
function ownersOf({ breakdown, window }) {
  if (!breakdown) return [];
  const part = (key, id, run, meaning) => (
    { ...breakdown[key], id, run, meaning, seconds: window.seconds, frame: groupFrame(id, meaning) });
  const job = (each) => ({
    ...each,
    frame: groupFrame(joinKnown([`job ${each.id}`, each.name], " "), joinKnown([each.scheduler, each.user])),
  });
  return [
    ...breakdown.jobs.map(job),
    part("system", "[system]", RUN_SYSTEM, "Tasks of no job"),
    part("unattributed", "[unattributed]", RUN_UNATTRIBUTED, "Owner not known"),
    part("other_jobs", "[other jobs]", null, "Not listed singly"),
  ];
}

// An inexact number is marked, and a missing one gives way to its reason.
function readingCell(reading, format) {
  if (!reading) return "";
  const title = STATE_MEANINGS[reading.state] ?? "";
  if (reading.value === null) return element("span.faint", { title }, formatState(reading.state));
  return element("span", { title }, `${reading.state === "exact" ? "" : "≈ "}${format(reading.value)}`);
}

function metricColumn(title, name, format, style = "number.minor") {
  return { title, style, value: (row) => metricValue(row, name), cell: (row) => readingCell(row.metrics?.[name], format) };
}

const HOTTEST_COLUMN = {
  title: "Hottest function", style: "text.code.minor", value: (row) => row.hottest && formatFrame(row.hottest.frame),
};

function describeJobState(job) {
  return joinKnown([
    job.state,
    job.gap_seconds > 0 && `${formatDuration(job.gap_seconds)} unwatched`,
    job.found_by === "environment" && "by environment",
  ], ", ");
}

function jobColumns(rows, nameCell) {
  const cpuOf = (row) => metricValue(row, "cpu_seconds");
  const whole = rows.reduce((sum, row) => sum + cpuOf(row), 0);
  const coresOf = (row) => (cpuOf(row) !== null && row.seconds > 0 ? cpuOf(row) / row.seconds : null);
  return [
    { title: "Job", style: "text", value: (row) => row.id, cell: nameCell },
    { title: "Name", style: "text.minor", value: (row) => row.name ?? row.meaning, cell: (row) => row.name ?? element("span.faint", row.meaning) },
    { title: "User", style: "text", value: (row) => row.user },
    { title: "State", style: "text.faint.extra", value: describeJobState },
    HOTTEST_COLUMN,
    { ...numberColumn("Cores", coresOf, (cores) => cores.toFixed(2), "number.minor"), hint: "The mean while it ran" },
    metricColumn("IPC", "ipc", (ipc) => ipc.toFixed(2)),
    metricColumn("Page faults", "page_faults", formatNumber, "number.extra"),
    metricColumn("CPU time", "cpu_seconds", formatDuration, "number"),
    numberColumn("Share", cpuOf, (cpu) => shareCell(cpu, whole)),
  ];
}

// `explorer` is null if there are no samples.
function showJobs(owners, explorer) {
  const selectionOf = (owner) => explorer?.jobs.parts.get(owner.frame);
  const rows = owners
    .filter((owner) => owner.run !== null || metricValue(owner, "cpu_seconds") > 0)
    .map((owner) => ({ ...owner, hottest: explorer?.profile.hottest(selectionOf(owner) ?? []) }));
  if (!rows.some((row) => metricValue(row, "cpu_seconds") !== null)) return;
  const nameCell = (row) => (
    explorer?.jobs.isUseful && selectionOf(row) ? linkButton(row.id, () => explorer.toggle(explorer.jobs, row.frame)) : row.id);
  const isChosen = (row) => row.frame === explorer?.jobs.only;
  const table = new Table(reveal("jobs"), jobColumns(rows, nameCell), { sortedBy: "Share", isChosen });
  table.show(rows);
  explorer?.addEventListener("change", () => table.draw());
}

function showPhases(explorer) {
  const { profile, phases } = explorer;
  if (!phases.isUseful) return;
  const table = new Table(reveal("phases"), [
    {
      title: "Phase", style: "wide", value: (row) => row.frame.name,
      cell: (row) => linkButton(row.frame.name, () => explorer.toggle(phases, row.frame)),
    },
    HOTTEST_COLUMN,
    numberColumn("CPU time", (row) => (profile.event.is_time ? row.weight / 1e9 : null), (time) => `≈ ${formatDuration(time)}`, "number.minor"),
    numberColumn("Samples", (row) => row.samples, formatCount),
    numberColumn("Share", (row) => row.weight, (weight) => shareCell(weight, profile.total.weight)),
  ], { sortedBy: "Share", isChosen: (row) => row.frame === phases.only });
  table.show([...phases.parts].map(([frame, part]) => ({ frame, ...profile.tally(part), hottest: profile.hottest(part) })));
  explorer.addEventListener("change", () => table.draw());
}

function describeOnDisk({ on_disk: state, on_disk_reason: reason, on_disk_build_id: id }) {
  return state === "unknown" ? `not compared: ${reason}` : joinKnown([state, id && `to build ${id}`], " ");
}

function showBuilds(builds) {
  if (!builds?.length) return;
  new Table(reveal("builds"), [
    { title: "File", style: "wraps.code", value: (build) => build.path },
    { title: "Build id", style: "wraps.code.faint", value: (build) => build.build_id || "none" },
    { title: "On disk now", style: "wraps", value: describeOnDisk },
    numberColumn("Samples", (build) => build.samples, formatCount),
  ]).show(builds);
}

function showFiles(files, clock) {
  if (!files.length) return;
  new Table(reveal("files"), [
    { title: "File", style: "wraps.code", value: (file) => file.path },
    { title: "Format", style: "faint.minor", value: (file) => file.format },
    { title: "Host", style: "text", value: (file) => file.host },
    { title: "Of", style: "text", value: (file) => file.subject },
    { title: "Ended by", style: "text.minor", value: (file) => file.ended_by },
    numberColumn("Start", (file) => file.start || null, (start) => clock.full(start), "number.minor"),
    numberColumn("Length", (file) => file.seconds || null, formatDuration),
    numberColumn("Rate", (file) => file.frequency || null, (hertz) => `${hertz} Hz`, "number.minor"),
    numberColumn("Samples", (file) => file.samples, formatCount),
    numberColumn("Lost samples", (file) => file.lost_samples || null, formatCount),
  ]).show(files);
}
