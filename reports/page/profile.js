// The profile that reports/page.c wrote, and sums over it. Nothing here touches the page.
//
// A selection is a list of portions' numbers. A stack's label is taken off it and becomes its phase.
// Shares are of weights, as in `perfgauge top`.
"use strict";

const NO_STACK = -1;
const NO_PHASE = -1;

// Whether it stands for stacks that were not kept, or that the reader may not see.
const isRemainder = ({ name }) => name === "[overflow]" || name === "[hidden]";

const STATES = ["running", "runnable", "lock", "monitor", "io", "sleep", "stopped", "idle"];

// A thread's state or an allocated class, which lies on top of a stack's leaf.
const isTopping = ({ binary }) => binary === "[state]" || binary === "[allocated]";

function kindOf(name, binary, isKernel) {
  if (binary === "[label]") return "label";
  if (binary === "[cut off]") return "cut";
  if (name === "[unknown]" || binary === "[other]" || isRemainder({ name })) return "unknown";
  if (binary === "[state]") return `state-${STATES.includes(name) ? name : "idle"}`;
  if (binary === "[allocated]") return "allocated";
  if (binary === "[java]") return "java";
  if (binary === "[jvm]") return "jvm";
  if (binary === "[jit]") return "jit";
  return isKernel ? "kernel" : "user";
}

class Profile {
  constructor(data) {
    this.event = data.event;
    this.runs = data.runs;
    this.portions = data.portions;
    this.frames = data.frames.function.map((name, number) => {
      const binary = data.binaries.name[data.frames.binary[number]].replace(/^\[unknown\]$/, "");
      const isKernel = data.binaries.is_kernel[data.frames.binary[number]];
      return { name, binary, isKernel, kind: kindOf(name, binary, isKernel) };
    });
    this.frameOf = data.stacks.frame;
    this.callerOf = data.stacks.caller;
    this.all = this.portions.stack.map((_, number) => number);
    this.total = this.tally(this.all);
    this.measureStacks();
    this.markRecursion();
  }

  // The jumps are skew-binary, so that frameAt() takes logarithmic time.
  measureStacks() {
    const count = this.frameOf.length;
    const [depthOf, phaseOf, jumpOf] = [0, 0, 0].map(() => new Int32Array(count));
    for (let stack = 0; stack < count; stack++) {
      const caller = this.callerOf[stack];
      if (caller === NO_STACK) {
        const isLabel = this.frames[this.frameOf[stack]].kind === "label";
        depthOf[stack] = isLabel ? 0 : 1;
        phaseOf[stack] = isLabel ? this.frameOf[stack] : NO_PHASE;
        jumpOf[stack] = stack;
        continue;
      }
      const jump = jumpOf[caller];
      const isEven = depthOf[caller] - depthOf[jump] === depthOf[jump] - depthOf[jumpOf[jump]];
      depthOf[stack] = depthOf[caller] + 1;
      phaseOf[stack] = phaseOf[caller];
      jumpOf[stack] = isEven ? jumpOf[jump] : caller;
    }
    Object.assign(this, { depthOf, phaseOf, jumpOf });
  }

  // Finds the stacks whose frame is also among their callers, which a total must not count again.
  markRecursion() {
    const callees = this.frameOf.map(() => []);
    const pending = [];
    this.callerOf.forEach((caller, stack) => (callees[caller] ?? pending).push(stack));
    const open = new Int32Array(this.frames.length);
    this.isRecursive = new Uint8Array(callees.length);
    while (pending.length) {
      const stack = pending.pop();
      if (stack < 0) {
        open[this.frameOf[~stack]]--;
        continue;
      }
      this.isRecursive[stack] = open[this.frameOf[stack]]++ > 0;
      pending.push(~stack);
      for (const callee of callees[stack]) pending.push(callee);
    }
  }

  // The number of a stack's frame at a depth from 1, the outermost, to the stack's own.
  frameAt(stack, depth) {
    const { depthOf, jumpOf, callerOf } = this;
    while (depthOf[stack] > depth) stack = depthOf[jumpOf[stack]] >= depth ? jumpOf[stack] : callerOf[stack];
    return this.frameOf[stack];
  }

  runOf(portion) {
    return this.runs[this.portions.run[portion]];
  }

  phaseOfPortion(portion) {
    return this.phaseOf[this.portions.stack[portion]];
  }

  rootOf(portion) {
    return this.frames[this.frameAt(this.portions.stack[portion], 1)];
  }

  leafOf(portion) {
    return this.frames[this.frameOf[this.codeOf(this.portions.stack[portion])]];
  }

  // The stack without its topping.
  codeOf(stack) {
    return isTopping(this.frames[this.frameOf[stack]]) && this.callerOf[stack] !== NO_STACK ? this.callerOf[stack] : stack;
  }

  tally(selection) {
    let [samples, weight] = [0, 0];
    for (const portion of selection) {
      samples += this.portions.samples[portion];
      weight += this.portions.weight[portion];
    }
    return { samples, weight };
  }

  // A Map from each key to its selection.
  split(selection, keyOf) {
    const parts = new Map();
    for (const portion of selection) {
      const key = keyOf(portion);
      const part = parts.get(key);
      if (part) part.push(portion);
      else parts.set(key, [portion]);
    }
    return parts;
  }

  // Why stacks lack their callers: [{reason, samples, weight}], the commonest first.
  cutOffs(selection) {
    const roots = this.split(selection, (portion) => this.rootOf(portion));
    return [...roots].filter(([frame]) => frame.kind === "cut")
      .map(([frame, part]) => ({ reason: frame.name, ...this.tally(part) }))
      .sort((a, b) => b.weight - a.weight);
  }

  // {frame, samples, weight} of the function that most samples ended in, or undefined.
  hottest(selection) {
    return [...this.split(selection, (portion) => this.leafOf(portion))]
      .filter(([frame]) => !isRemainder(frame))
      .map(([frame, part]) => ({ frame, ...this.tally(part) }))
      .sort((a, b) => b.weight - a.weight)[0];
  }

  // [{frame, self, total, samples}] for the functions on any stack of the selection.
  functions(selection) {
    const rows = this.frames.map((frame) => ({ frame, self: 0, total: 0, samples: 0 }));
    const below = new Float64Array(this.frameOf.length);
    for (const portion of selection) {
      const stack = this.codeOf(this.portions.stack[portion]);
      below[stack] += this.portions.weight[portion];
      rows[this.frameOf[stack]].self += this.portions.weight[portion];
      rows[this.frameOf[stack]].samples += this.portions.samples[portion];
    }
    for (let stack = below.length - 1; stack >= 0; stack--) {
      if (!this.isRecursive[stack]) rows[this.frameOf[stack]].total += below[stack];
      if (this.callerOf[stack] !== NO_STACK) below[this.callerOf[stack]] += below[stack];
    }
    return rows.filter((row) => row.total > 0 && row.frame.kind !== "label" && row.frame.kind !== "cut");
  }

  // {frames, has(portion)}: the frames that pass the test, and whether a portion's stack has one.
  match(test) {
    const frames = new Set(this.frames.filter((frame) => frame.kind !== "label" && test(frame)));
    const stacks = new Uint8Array(this.frameOf.length);
    this.callerOf.forEach((caller, stack) => {
      stacks[stack] = frames.has(this.frames[this.frameOf[stack]]) || (caller !== NO_STACK && stacks[caller]);
    });
    return { frames, has: (portion) => stacks[this.portions.stack[portion]] === 1 };
  }
}
