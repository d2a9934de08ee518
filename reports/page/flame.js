// Draws a tree of tree.js with its root at the top, and moves about in it by mouse and keyboard.
"use strict";

const FLAME_ROWS = 36; // until more are asked for
const FLAME_MAX_BOXES = 4000;
const FLAME_MIN_PIXELS = 3;
const FLAME_TAIL_WIDTH = 0.02;
const FLAME_ROWS_ABOVE = 3; // of the zoomed frame's callers

// -1 to 1, and the same for all functions of a binary.
function shadeOf(binary) {
  let hash = 7;
  for (let i = 0; i < binary.length; i++) hash = (hash * 31 + binary.charCodeAt(i)) % 9973;
  return (hash % 5) / 2 - 1;
}

// Boxes are {node, row, left, width}, in fractions of the graph. Children that are too thin to draw
// share one box, whose `thin` lists them, so that they do not look like their parent's own time.
function layOut(top, least, rows) {
  const boxes = [{ node: top, row: 0, left: 0, width: 1 }];
  let hasMore = false;
  for (const box of boxes) {
    if (box.thin) continue;
    if (boxes.length > FLAME_MAX_BOXES && least < 0.5) return layOut(top, least * 2, rows);
    const { children } = box.node;
    if (box.row + 1 >= rows) {
      hasMore ||= children.length > 0;
      continue;
    }
    let left = box.left;
    const wide = children.filter((child) => child.weight / top.weight >= least);
    for (const node of wide) {
      boxes.push({ node, row: box.row + 1, left, width: node.weight / top.weight });
      left += node.weight / top.weight;
    }
    const thin = children.slice(wide.length);
    const width = thin.reduce((sum, node) => sum + node.weight, 0) / top.weight;
    if (width >= least / 2) boxes.push({ node: box.node, thin, row: box.row + 1, left, width });
  }
  return { boxes, hasMore };
}

// Leaves out the last rows if they are nearly empty, or one deep sample would make the graph tall.
function withoutTail({ boxes, hasMore }) {
  const filled = [];
  for (const { row, width } of boxes) filled[row] = (filled[row] ?? 0) + width;
  const tail = filled.findIndex((width) => width < FLAME_TAIL_WIDTH);
  if (tail < 0 || filled.length - tail < 5) return { boxes, hasMore };
  return { boxes: boxes.filter((box) => box.row <= tail), hasMore: true };
}

class Flame {
  // `teller` says what a node looks like: it has looksOf(), measure() and describe() of an Explorer.
  constructor(teller) {
    Object.assign(this, { teller, graph: byId("graph"), rows: FLAME_ROWS, match: null });
    this.graph.onclick = (event) => this.boxes.has(event.target) && this.zoom(this.boxes.get(event.target).node);
    this.graph.onpointermove = (event) => this.explain(event.target, event.clientX, event.clientY);
    this.graph.onpointerleave = this.graph.onblur = hideTooltip;
    this.graph.onkeydown = (event) => this.press(event);
    byId("deeper").onclick = () => {
      this.rows *= 4;
      this.draw();
    };
    new ResizeObserver(() => this.top && this.graph.clientWidth !== this.pixels && requestAnimationFrame(() => this.draw()))
      .observe(this.graph);
  }

  show(root) {
    this.root = root;
    this.zoom(root);
  }

  zoom(node) {
    this.top = this.current = node;
    hideTooltip();
    this.draw();
    this.drawCrumbs();
  }

  // `match` is from Profile.match(), or null.
  highlight(match) {
    this.match = match;
    this.graph.classList.toggle("searching", match !== null);
    for (const [drawn, box] of this.boxes) drawn.classList.toggle("hit", this.isHit(box));
  }

  isHit({ node, thin }) {
    if (!this.match) return false;
    if (!thin) return this.match.frames.has(node.frame);
    // Below a hit every stack matches, which says nothing about the thin frames themselves.
    if (node.path.some((above) => this.match.frames.has(above.frame)))
      return thin.some((each) => this.match.frames.has(each.frame));
    return thin.some((each) => each.selection.some(this.match.has));
  }

  draw() {
    this.pixels = this.graph.clientWidth;
    const layout = layOut(this.top, FLAME_MIN_PIXELS / Math.max(this.pixels, 100), this.rows);
    const { boxes, hasMore } = this.rows === FLAME_ROWS ? withoutTail(layout) : layout;
    const above = this.top.path.slice(0, -1).slice(-FLAME_ROWS_ABOVE)
      .map((node, row, all) => ({ node, row: row - all.length, left: 0, width: 1 }));
    this.boxes = new Map([...above, ...boxes].map((box) => [this.drawBox(box, above.length), box]));
    this.graph.replaceChildren(...this.boxes.keys());
    styled(this.graph, { "--rows": above.length + boxes.at(-1).row + 1 });
    byId("deeper").hidden = !hasMore;
    this.highlight(this.match);
    this.mark(this.current);
  }

  drawBox({ node, thin, row, left, width }, rowsAbove) {
    const { style, label } = this.teller.looksOf(node, width * this.pixels);
    const drawn = thin ? element("div.thin") : element(`div.${style}`, width * this.pixels > 26 && label);
    return styled(drawn, { left: percent(left), width: percent(width), "--level": row + rowsAbove, "--shade": shadeOf(node.frame.binary) });
  }

  drawCrumbs() {
    const { path } = this.top;
    const shown = path.length > 6 ? [path[0], null, ...path.slice(-4)] : path;
    const crumbs = shown.flatMap((node) => [
      element("span", "›"),
      node ? linkButton(formatFrame(node.frame), () => this.zoom(node)) : "…",
    ]);
    byId("crumbs").replaceChildren(...crumbs.slice(1), element("span", this.teller.measure(this.top)));
  }

  explain(drawn, x, y) {
    const box = this.boxes.get(drawn);
    if (!box) return hideTooltip();
    if (!box.thin) return showTooltip(x, y, this.teller.describe(box.node, this.top));
    const share = formatShare(box.width * this.top.weight, this.root.weight);
    return showTooltip(x, y, [element("div", `${formatCounted(box.thin.length, "frame")} too thin to draw, ${share} together`)]);
  }

  drawnOf(node) {
    return [...this.boxes].find(([, box]) => box.node === node && !box.thin)?.[0];
  }

  mark(node) {
    this.graph.querySelector(".current")?.classList.remove("current");
    this.current = this.drawnOf(node) ? node : this.top;
    this.drawnOf(this.current).classList.add("current");
  }

  neighbour(step) {
    const row = [...this.boxes.values()].filter((box) => !box.thin && box.node.level === this.current.level);
    return row[row.findIndex((box) => box.node === this.current) + step]?.node;
  }

  moveTo(node) {
    const drawn = this.drawnOf(node);
    if (!drawn) return;
    this.mark(node);
    drawn.scrollIntoView({ block: "nearest" });
    const { left, top } = drawn.getBoundingClientRect();
    this.explain(drawn, left, top + 6);
  }

  press(event) {
    const action = {
      ArrowUp: () => this.moveTo(this.current.parent),
      ArrowDown: () => this.moveTo(this.current.children[0]),
      ArrowLeft: () => this.moveTo(this.neighbour(-1)),
      ArrowRight: () => this.moveTo(this.neighbour(1)),
      Enter: () => this.zoom(this.current),
      Backspace: () => this.zoom(this.top.parent ?? this.root),
    }[event.key];
    if (!action || event.altKey || event.ctrlKey || event.metaKey) return;
    event.preventDefault();
    action();
  }
}
