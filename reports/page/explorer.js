// What the reader has chosen to look at, and the flame graph's controls. Tables that follow the
// choice listen for "change".
"use strict";

const KIND_NAMES = {
  user: "User code", kernel: "Kernel", jit: "JIT-compiled", java: "Java", jvm: "JVM", cut: "Callers cut off", unknown: "No name",
  allocated: "Allocated class", "state-running": "Running", "state-runnable": "Waits for a CPU", "state-lock": "Waits for a lock",
  "state-monitor": "Waits for a monitor", "state-io": "Waits for I/O", "state-sleep": "Sleeps", "state-stopped": "Stopped", "state-idle": "Idle",
};

const groupFrame = (name, meaning) => ({ name, binary: "", kind: "group", meaning });
const isCode = (frame) => frame.kind !== "group" && frame.kind !== "cut" && !isTopping(frame);

// A test of a text: a regular expression between slashes, or else a part of it in any case.
function textTest(query) {
  const source = /^\/(.+)\/$/.exec(query)?.[1];
  const pattern = source && new RegExp(source);
  const part = query.toLowerCase();
  return pattern ? (text) => pattern.test(text) : (text) => text.toLowerCase().includes(part);
}

// One way to divide the samples, such as by job. `parts` maps each part's frame to its selection.
class Division {
  constructor(profile, name, frameOf) {
    const parts = [...profile.split(profile.all, frameOf)].map((part) => [profile.tally(part[1]).weight, part]);
    this.parts = new Map(parts.sort((a, b) => b[0] - a[0]).map(([, part]) => part));
    Object.assign(this, { name, frameOf, select: byId(`only-${name}`) });
    this.select.append(new Option("All", ""), ...[...this.parts.keys()].map((frame) => new Option(frame.name)));
  }

  // The frame of the one part that is shown, or undefined.
  get only() {
    return [...this.parts.keys()][this.select.selectedIndex - 1];
  }

  set only(frame) {
    this.select.selectedIndex = [...this.parts.keys()].indexOf(frame) + 1;
  }
}

function divideByPhase(profile) {
  const none = groupFrame("[no label]", "Samples outside any phase");
  const lost = groupFrame("[not known]", "Samples whose phase was not kept, or is hidden");
  const frames = profile.frames.map((frame) => frame.kind === "label" && groupFrame(frame.name, "Phase"));
  const frameOf = (portion) => frames[profile.phaseOfPortion(portion)] ?? (isRemainder(profile.rootOf(portion)) ? lost : none);
  const division = new Division(profile, "phase", frameOf);
  return Object.assign(division, { isUseful: [...division.parts.keys()].some((frame) => frame !== none && frame !== lost) });
}

// `owners` are those of lists.js. The last stands for every run that is not listed.
function divideByJob(profile, owners) {
  const frames = new Map(owners.map((owner) => [owner.run, owner.frame]));
  const rest = owners.at(-1)?.frame ?? groupFrame("all");
  const division = new Division(profile, "job", (portion) => frames.get(profile.runOf(portion)) ?? rest);
  return Object.assign(division, { isUseful: division.parts.size > 1, hasRest: owners.length > 0 && division.parts.has(rest) });
}

class Explorer extends EventTarget {
  constructor(profile, owners) {
    super();
    reveal("flame");
    Object.assign(this, { profile, isInverted: false, picked: null });
    this.jobs = divideByJob(profile, owners);
    this.phases = divideByPhase(profile);
    this.flame = new Flame(this);
    this.offerDivisions([this.jobs, this.phases].filter((division) => division.isUseful));
    this.listen();
    this.update();
  }

  offerDivisions(divisions) {
    this.groupings = [...divisions.map((each) => [each]), ...(divisions.length > 1 ? [divisions] : []), []];
    const names = this.groupings.map((grouping) => grouping.map((each) => each.name).join(" and ") || "nothing");
    byId("grouping").append(...names.map((name) => new Option(name)));
    for (const select of divisions.flatMap((each) => [each.select, byId("grouping")])) {
      select.parentElement.hidden = false;
      select.onchange = () => this.update();
    }
  }

  listen() {
    byId("search").oninput = () => {
      const wasPicked = this.picked;
      this.picked = null;
      this.search();
      if (wasPicked) this.dispatchEvent(new Event("change"));
    };
    byId("invert").onclick = () => this.invert();
    byId("reset").onclick = () => this.reset();
    document.addEventListener("keydown", (event) => {
      if (!event.target.matches("input, select") && !event.altKey && !event.ctrlKey && !event.metaKey) this.press(event);
    });
  }

  press(event) {
    if (event.key === "Escape") this.reset();
    if (event.key === "i") this.invert();
    if (event.key !== "/") return;
    event.preventDefault();
    byId("search").focus();
  }

  invert() {
    this.isInverted = !this.isInverted;
    this.update();
  }

  reset() {
    this.jobs.only = this.phases.only = this.picked = null;
    this.isInverted = false;
    byId("search").value = "";
    this.update();
  }

  // Shows only that part, or everything again if it is the one shown.
  toggle(division, frame) {
    division.only = division.only === frame ? null : frame;
    this.update();
    byId("flame").scrollIntoView({ block: "nearest" });
  }

  // Highlights one function of one binary.
  pick(frame) {
    this.picked = frame;
    byId("search").value = frame.name;
    this.flame.zoom(this.flame.root);
    this.search();
    this.dispatchEvent(new Event("change"));
    byId("flame").scrollIntoView({ block: "nearest" });
  }

  isPicked(frame) {
    return frame === this.picked;
  }

  // "job 7, phase solve", or "" if all samples are shown.
  get scope() {
    return joinKnown([this.jobs.only?.name, this.phases.only && `phase ${this.phases.only.name}`], ", ");
  }

  update() {
    const { profile, isInverted } = this;
    this.selection = profile.all;
    for (const { only, frameOf } of [this.jobs, this.phases])
      if (only) this.selection = this.selection.filter((portion) => frameOf(portion) === only);
    const groups = this.groupings[byId("grouping").selectedIndex].filter((each) => !each.only).map((each) => each.frameOf);
    const frame = groupFrame(this.scope || "all", "All samples that are shown");
    this.root = new TreeNode({ profile, isInverted, groups }, null, frame, this.selection);
    this.flame.show(this.root);
    this.search();
    byId("invert").setAttribute("aria-pressed", isInverted);
    this.annotate();
    this.dispatchEvent(new Event("change"));
  }

  search() {
    const query = byId("search").value;
    let match = null;
    try {
      const test = textTest(query);
      if (query) match = this.profile.match((frame) => (this.picked ? this.isPicked(frame) : test(frame.name)));
      byId("matched").textContent = match ? this.describeMatch(match) : "";
    } catch (error) {
      if (!(error instanceof SyntaxError)) throw error;
      byId("matched").textContent = "That is no regular expression";
    }
    this.flame.highlight(match);
  }

  describeMatch(match) {
    const { samples, weight } = this.profile.tally(this.selection.filter(match.has));
    return samples ? `Matched ${formatShare(weight, this.root.weight)} of all · ${formatCounted(samples, "sample")}` : "No match";
  }

  annotate() {
    const { profile, root } = this;
    byId("flame-about").textContent = this.isInverted
      ? "Inverted: the functions that samples ended in are on top, and their callers below."
      : `Callers are above what they call, and width is the share of ${{ wall: "the threads’ time", alloc: "the bytes" }[profile.event.name] ?? "samples"}. Click to zoom.`;
    const kinds = new Set(profile.frames.map((frame) => frame.kind));
    byId("legend").replaceChildren(...Object.entries(KIND_NAMES).filter(([kind]) => kinds.has(kind))
      .map(([kind, name]) => element(`li.${kind}`, name)), element("li.thin", "Too thin to draw"));
    const cuts = profile.cutOffs(this.selection).map((cut) => `${cut.reason} (${formatShare(cut.weight, root.weight)})`);
    const overflow = profile.tally(this.selection.filter((portion) => profile.leafOf(portion).name === "[overflow]"));
    fillList("flame-notes", [
      cuts.length && `Why stacks are cut off: ${cuts.join(", ")}. The totals of their missing callers are too low.`,
      this.jobs.hasRest && "[other jobs] has the samples that are not kept, or not shown, job by job. Some may be of the listed jobs.",
      overflow.samples && `[overflow] has the ${formatShare(overflow.weight, root.weight)} of samples whose stacks were not kept in full, for lack of room.`,
    ]);
  }

  // A box's class and text.
  looksOf({ frame }) {
    return { style: frame.kind, label: frame.kind === "cut" ? `cut off: ${frame.name}` : formatFrame(frame) };
  }

  measure(node) {
    return `${formatShare(node.weight, this.root.weight)} · ${formatCounted(node.samples, "sample")}`;
  }

  introduce({ frame }) {
    return [element("b.code", frame.name), element("div.faint", frame.meaning ?? joinKnown([isCode(frame) && frame.binary, KIND_NAMES[frame.kind]]))];
  }

  // A tooltip, as a list of elements.
  describe(node, top) {
    const time = formatWeight(node.weight, this.profile.event);
    return [
      ...this.introduce(node),
      element("div", joinKnown([this.measure(node), time])),
      isCode(node.frame) && !this.isInverted && element("div.faint", `${formatShare(node.selfWeight, this.root.weight)} in itself`),
      top.parent && node.level > top.level && element("div.faint", `${formatShare(node.weight, top.weight)} of the zoomed frame`),
    ];
  }
}
