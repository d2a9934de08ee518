// The two sides of a comparison as one profile, and which of their differences count. Nothing here
// touches the page. Amounts are in the comparison's units, and `weight` is that of the side shown.
"use strict";

const SIDES = ["before", "after"];
const CHANGE_STEPS = [0.05, 0.2]; // of the larger total: where a colour gets stronger
const LEAST_CHANGE = 0.005; // of the earlier total
const LEAST_RUN_NOISE = 0.5;
const IMPORTED_SAMPLE_BYTES = 512 * 1024; // as in cli/diff/terms.c
const CONFIRMED_SIGMAS = 2;
const UNCONFIRMED_SIGMAS = 4; // there are thousands of frames to be wrong about

// Adds the columns `before`, `after` and `variance` to the portions.
function withAmounts(data, diff) {
  const { run, samples, weight } = data.portions;
  const sideOf = run.map((number) => SIDES[data.runs[number]]);
  const columns = { variance: [] };
  for (const side of SIDES) {
    columns[side] = weight.map((each, portion) => (sideOf[portion] === side ? each * diff[side].scale : 0));
    // A folded file's counts can be many times its samples.
    const taken = diff[side].samples ?? diff[side].total / IMPORTED_SAMPLE_BYTES;
    const counts = samples.reduce((sum, each, portion) => (sideOf[portion] === side ? sum + each : sum), 0);
    columns[side].forEach((amount, portion) => {
      if (sideOf[portion] === side) columns.variance[portion] = amount ** 2 / Math.max((samples[portion] * taken) / counts || 0, 1e-9);
    });
  }
  return { ...data, portions: { ...data.portions, ...columns, weight: columns.after } };
}

class DiffProfile extends Profile {
  constructor(data, diff) {
    super(withAmounts(data, diff));
    this.diff = diff;
    const keyOf = (name, binary) => JSON.stringify([diff.by === "binary" ? "" : name, binary.replace(/^\[unknown\]$/, "")]);
    const rows = new Map(diff.functions.map((row) => [keyOf(row.function, row.binary), row]));
    for (const frame of this.frames) frame.row = rows.get(keyOf(frame.name, frame.binary));
    this.cutOff = this.tally(this.all.filter((portion) => this.rootOf(portion).kind === "cut" || isRemainder(this.rootOf(portion))));
    this.steps = CHANGE_STEPS.map((step) => step * Math.max(this.total.before, this.total.after));
    this.show(this.total.after > 0 ? "after" : "before");
  }

  show(side) {
    this.side = side;
    this.portions.weight = this.portions[side];
  }

  tally(selection) {
    const sums = { ...super.tally(selection), before: 0, after: 0, variance: 0 };
    for (const portion of selection) {
      sums.before += this.portions.before[portion];
      sums.after += this.portions.after[portion];
      sums.variance += this.portions.variance[portion];
    }
    return sums;
  }

  // Whether functions that the comparison found changed make up a node's change.
  isConfirmed({ selection, before, after }) {
    const changed = this.tally(selection.filter((portion) => (this.leafOf(portion).row?.verdict ?? "same") !== "same"));
    const part = (changed.after - changed.before) * Math.sign(after - before);
    return Math.min(part, 2 * Math.abs(after - before)) > CONFIRMED_SIGMAS * Math.sqrt(changed.variance) && Math.abs(after - before) > part / 2;
  }

  // A change of many small functions, or of one that only has another caller, has no verdict to
  // rest on. It must be more than sampling, a slow machine and missing callers could make together.
  standsOut({ before, after, variance }) {
    const slack = Math.max(LEAST_RUN_NOISE, this.diff.noise / this.total.before || 0) * Math.min(before, after);
    const unseen = Math.abs(this.cutOff.after - this.cutOff.before);
    const noise = UNCONFIRMED_SIGMAS * Math.sqrt(variance) + slack + unseen;
    return Math.abs(after - before) > Math.max(noise, LEAST_CHANGE * this.total.before);
  }

  hasChanged(node) {
    if (!node.parent && node.selection.length === this.all.length) return this.diff.verdict !== "same";
    return node.frame.kind !== "cut" && !isRemainder(node.frame) && (this.isConfirmed(node) || this.standsOut(node));
  }

  // -3 to 3, and 0 within the noise.
  gradeOf(node) {
    const change = node.after - node.before;
    node.grade ??= this.hasChanged(node) ? Math.sign(change) * (1 + this.steps.filter((step) => Math.abs(change) >= step).length) : 0;
    return node.grade;
  }
}
