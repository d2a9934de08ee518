// The header: what the report is of, its main figures, and what the reader should know first.
"use strict";

const FEW_SAMPLES = 100;

const distinct = (files, key) => [...new Set(files.map((file) => file[key]).filter(Boolean))];

function titleOf({ window, files, host }) {
  if (!files.length) return window.id ? joinKnown([`Job ${window.id}`, window.name], ": ") : `Node ${host}`;
  const subjects = distinct(files, "subject");
  if (subjects.length === 1 && files.every((file) => file.subject)) return subjects[0];
  return files.length === 1 ? files[0].path.split("/").pop() : `${files.length} profiles, merged`;
}

function endOf(window) {
  return window.end || window.start + Math.round(window.seconds + (window.gap_seconds ?? 0));
}

function subtitleOf({ window, files, host }, clock) {
  const hosts = files.length ? distinct(files, "host") : window.id ? [host] : [];
  return joinKnown([
    files.length && joinKnown([formatCounted(files.length, "file"), `(${distinct(files, "format").join(", ")})`], " "),
    window.id && joinKnown([window.scheduler, "job", window.user && `of ${window.user}`], " "),
    hosts.length && `on ${hosts.length > 3 ? `${hosts.length} hosts` : hosts.join(", ")}`,
    window.start && clock.period(window.start, endOf(window)),
    window.state,
  ]);
}

// A figure is [title, value, detail...].
function windowFigures({ window, breakdown }) {
  const { cpu_seconds: cpu, ipc } = window.metrics ?? {};
  const caveat = (reading) => reading.state !== "exact" && reading.state;
  const hasOthers = breakdown && metricValue(breakdown.other_jobs, "cpu_seconds") > 0;
  return [
    window.seconds > 0 && ["Measured", formatDuration(window.seconds), window.gap_seconds > 0 && "with gaps"],
    metricValue(window, "cpu_seconds") !== null && window.seconds > 0 && ["CPU", `${formatNumber(cpu.value / window.seconds)} cores`,
      joinKnown([`${formatDuration(cpu.value)} in all`, caveat(cpu)])],
    metricValue(window, "ipc") !== null && ["Instructions per cycle", ipc.value.toFixed(2), caveat(ipc)],
    breakdown?.jobs.length && ["Jobs", `${breakdown.jobs.length}${hasOthers ? "+" : ""}`],
  ];
}

function hottestFigure({ name, binary }, share) {
  if (name === "[unknown]" && binary) return ["Hottest code", binary, `${share} · functions without names`];
  return ["Hottest function", name, joinKnown([share, binary])];
}

// For waits and allocations, where the leaf tells little.
function answerFigures({ window, answers }, profile) {
  const [first] = answers;
  const { shown, idle, idle_samples: idleSamples } = window.threads ?? {};
  return [
    window.event === "alloc" && ["Allocated", `${formatNumber(profile.total.weight)}B`],
    shown > 0 && ["Threads", formatThreads(shown), idleSamples > 0 ? `and ${formatThreads(idle)} idle, folded` : "on average"],
    first && [window.event === "wall" ? "Most time in" : "Most bytes in", first.function, joinKnown([formatShare(first.percent, 100), first.state ?? first.allocated])],
  ];
}

function profileFigures(profile, data) {
  const { total, all } = profile;
  if (!total.samples) return [];
  const hottest = profile.hottest(all);
  const cut = profile.cutOffs(all).reduce((sum, each) => sum + each.weight, 0);
  const kernel = profile.tally(all.filter((portion) => profile.leafOf(portion).isKernel));
  return [
    ["Samples", formatCount(total.samples), joinKnown([profile.event.name, cut > 0 ? `${formatShare(cut, total.weight)} cut off` : profile.event.name && "none cut off"])],
    ...(data.answers ? answerFigures(data, profile) : []),
    !data.answers && kernel.samples && ["In the kernel", formatShare(kernel.weight, total.weight)],
    !data.answers && hottest && hottestFigure(hottest.frame, formatShare(hottest.weight, total.weight)),
  ];
}

function noticesOf({ window, files, is_limited: isLimited, trouble }, profile) {
  const lost = files.reduce((sum, file) => sum + (file.lost_samples ?? 0), 0);
  const lostPercent = metricValue(window, "agent_lost_pct");
  const { samples } = profile.total;
  return [
    trouble && `Some charts or jobs are missing: ${trouble}`,
    files.some((file) => file.user_mode_only) && (window.threads ? "Time spent running in the kernel counts, but has no stack." : "Time in the kernel was not recorded, so the shares are of user code alone."),
    window.gap_seconds > 0 && `Nothing was measured for ${formatDuration(window.gap_seconds)} of this time, so totals are too low by what happened then.`,
    window.found_by === "environment" && "This job has no cgroup. It was found by its processes' environment, which any process can set.",
    isLimited && !window.id && "The numbers are the whole node's. Jobs and function names are only those of the user who made this report.",
    window.builds?.some((build) => build.on_disk === "changed") && "A program of this job has changed on disk since it ran, so the source at hand may not match. See Builds.",
    files.some((file) => file.format === "folded") && `“Samples” are a folded file's counts. ${window.event === "alloc" ? "They are taken as bytes." : "Some tools write periods or times there."}`,
    window.mine && `Each stack ends at its innermost frame in “${window.mine.join("”, “")}”. That frame’s own share includes the code that it calls.`,
    window.threads?.idle_samples > 0 && "Threads that only wait for work are folded away; --idle includes them.",
    window.threads?.guessed_idle >= 0.5 && `${formatThreads(window.threads.guessed_idle)} of those only seem idle by their behaviour, most in ${window.threads.guessed_in}.`,
    window.threads?.other_samples > 0 && "Only the states that --state asked for are shown.",
    window.label && `Only the samples of the phase “${window.label}” are shown. Any metrics are of all phases.`,
    window.mixed_events && "The profiler sampled on different events in this time, so the shares mix them.",
    lost > 0 && `${formatCounted(lost, "sample")} got lost in recording, and the shares leave them out.`,
    lostPercent >= 1 && `The profiler lost about ${formatNumber(lostPercent)}% of its samples, and the shares leave them out.`,
    samples > 0 && samples < FEW_SAMPLES && `With only ${formatCounted(samples, "sample")}, the shares of functions are rough.`,
  ];
}

function showHeader(data, clock, title, figures, notices) {
  document.title = `${title} · perfgauge`;
  byId("title").textContent = title;
  byId("figures").append(...figures.filter(Boolean).map(([name, value, ...details]) => element("div",
    element("dt", name), element("dd.value", { title: value }, value), ...details.map((detail) => element("dd.detail.name", { title: detail || "" }, detail)))));
  fillList("notices", notices);
  byId("footer").textContent = `Made by perfgauge ${data.version} on ${clock.full(data.created)} ${clock.zone.name}.`;
}

function showSummary(data, profile, clock) {
  byId("subtitle").textContent = subtitleOf(data, clock);
  showHeader(data, clock, titleOf(data), [...windowFigures(data), ...profileFigures(profile, data)], noticesOf(data, profile));
}

function showNoSamples(data) {
  reveal("empty");
  if (data.window.threads?.idle_samples > 0 || data.window.threads?.other_samples > 0) {
    byId("empty-why").textContent = "All threads were idle, or in states that were not asked for.";
    return;
  }
  byId("empty-why").textContent = data.files.length
    ? "The files hold no stacks. A program that only waits, or ends at once, gives none: record for longer, or with a higher --frequency."
    : joinKnown([
      "There are no stacks for this time. The CPUs were idle, or the profiler was off; “perfgauge status” says whether it runs now.",
      data.is_limited && "A user who is not in the config's trusted_users gets only the stacks of their own jobs.",
      "A longer time may have some: try --since -1h.",
    ], " ");
}
