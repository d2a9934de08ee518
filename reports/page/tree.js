// The tree that a flame graph draws. A node's children are worked out when they are first asked
// for, so the cost follows what is on the screen: inverted, a whole tree can have millions of nodes.
"use strict";

class TreeNode {
  // `shape` is {profile, isInverted, groups}. Each group maps a portion to a frame for the top rows.
  constructor(shape, parent, frame, selection) {
    this.shape = shape;
    this.parent = parent;
    this.frame = frame;
    this.selection = selection;
    this.level = parent ? parent.level + 1 : 0;
    Object.assign(this, shape.profile.tally(selection));
  }

  // A portion's frame on the next level, or null if its stack ends here.
  nextFrame(portion) {
    const { profile, isInverted, groups } = this.shape;
    if (this.level < groups.length) return groups[this.level](portion);
    const stack = profile.portions.stack[portion];
    const passed = this.level - groups.length;
    const depth = profile.depthOf[stack];
    return passed < depth ? profile.frames[profile.frameAt(stack, isInverted ? depth - passed : passed + 1)] : null;
  }

  // The widest first.
  get children() {
    this.known ??= [...this.shape.profile.split(this.selection, (portion) => this.nextFrame(portion))]
      .filter(([frame]) => frame)
      .map(([frame, selection]) => new TreeNode(this.shape, this, frame, selection))
      .filter((child) => child.weight > 0)
      .sort((a, b) => b.weight - a.weight || (a.frame.name < b.frame.name ? -1 : 1));
    return this.known;
  }

  get selfWeight() {
    return this.children.reduce((rest, child) => rest - child.weight, this.weight);
  }

  // From the root to this node.
  get path() {
    const path = [];
    for (let node = this; node; node = node.parent) path.push(node);
    return path.reverse();
  }
}
