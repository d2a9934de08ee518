// The differential flame graph: the widths of one side, coloured by the change in amounts.
"use strict";

const CHANGE_LABEL_PIXELS = 150;

const gradeStyle = (grade) => (grade ? `${grade > 0 ? "more" : "less"}${Math.abs(grade)}` : "same");

class DiffExplorer extends Explorer {
  constructor(profile) {
    super(profile, []);
    byId("flame").classList.add("differential");
    byId("sides").hidden = byId("side-key").hidden = false;
    for (const side of SIDES)
      Object.assign(byId(`side-${side}`), { disabled: !(profile.total[side] > 0), onclick: () => this.showSide(side) });
  }

  get otherSide() {
    return SIDES.find((side) => side !== this.profile.side);
  }

  press(event) {
    super.press(event);
    if (event.key === "s") this.showSide(this.otherSide);
  }

  // Keeps the zoom, as far as that side has its frames.
  showSide(side) {
    if (!(this.profile.total[side] > 0)) return;
    const frames = this.flame.top.path.slice(1).map((node) => node.frame);
    this.profile.show(side);
    this.update();
    let top = this.root;
    for (const frame of frames) {
      const child = top.children.find((each) => each.frame === frame);
      if (!child) break;
      top = child;
    }
    this.flame.zoom(top);
  }

  // Finds a row of the table, on the side that has it.
  pickRow(row) {
    const frames = this.profile.frames.filter((frame) => frame.row === row);
    if (!(row[this.profile.side] > 0)) this.showSide(this.otherSide);
    if (frames.length) this.pick(frames[0]);
  }

  isPicked(frame) {
    return frame.row === this.picked.row;
  }

  amount(number) {
    return formatAmount(number, this.profile.diff.units);
  }

  change({ before, after }) {
    return formatChange(before, after, this.profile.diff.units);
  }

  // Half a number would be a wrong one, so the name gives way to the change.
  looksOf(node, pixels) {
    const grade = this.profile.gradeOf(node);
    const { label } = super.looksOf(node);
    const hasRoom = grade !== 0 && pixels > CHANGE_LABEL_PIXELS;
    return { style: gradeStyle(grade), label: hasRoom ? element("span.labelled", element("span.name", label), element("b", this.change(node))) : label };
  }

  measure(node) {
    return `${this.amount(node.before)} → ${this.amount(node.after)}`;
  }

  describeMatch(match) {
    const matched = this.profile.tally(this.selection.filter(match.has));
    return matched.samples ? `Matched ${this.measure(matched)}` : "No match";
  }

  annotate() {
    const { side, steps, diff } = this.profile;
    for (const each of SIDES) byId(`side-${each}`).setAttribute("aria-pressed", each === side);
    byId("flame-about").textContent = `Width is ${diff.units === "seconds" ? timeName(diff) : diff.units} ${side}, and colour is the change, ` +
      (this.isInverted ? "from the functions that samples ended in down to their callers." : "with all that a frame calls. Click to zoom.");
    const [low, high] = steps.map((step) => this.amount(step));
    const names = [`−${high} or more`, `−${low} or more`, "Less", "Within the noise", "More", `+${low} or more`, `+${high} or more`];
    byId("legend").replaceChildren(...names.map((name, index) => element(`li.${gradeStyle(index - 3)}`, name)), element("li.thin", "Too thin to draw"));
    const absent = diff.functions.filter((row) => row.verdict === (side === "after" ? "gone" : "new"));
    const cut = this.profile.cutOff;
    fillList("flame-notes", [
      !this.root.weight && `There are no samples of ${this.scope} ${side}.`,
      absent.length && `Press “${side === "after" ? "Before” for what is gone" : "After” for what is new"}: ` +
        `${joinKnown([...absent.slice(0, 3).map((row) => row.function), absent.length > 3 && `${absent.length - 3} more`], ", ")}.`,
      cut.samples && `Stacks without their callers: ${this.measure(cut)}. The callers' amounts are too low by that.`,
    ]);
  }

  describe(node) {
    const own = this.profile.tally(node.selection.filter((portion) => !node.nextFrame(portion)));
    const line = (title, text) => element("div.pair", element("span.faint", title), text);
    return [
      ...this.introduce(node),
      line("Before", this.amount(node.before)),
      line("After", this.amount(node.after)),
      line("Change", joinKnown([this.change(node), formatRatio(node.before, node.after), !this.profile.gradeOf(node) && "within the noise"])),
      isCode(node.frame) && !this.isInverted && line("In itself", this.measure(own)),
    ];
  }
}
