// A sortable table that shows its first rows, and more on request.
//
// A column is {title, value(row), cell(row), style, hint}. `value` is what it sorts by, and is null
// where there is none; `cell` gives a text or an element; `style` has the cells' classes. A column
// in which no row has a value is left out.
"use strict";

class Table {
  constructor(parent, columns, { sortedBy = null, limit = 12, isChosen = () => false } = {}) {
    Object.assign(this, { columns, limit, isChosen, rows: [], isDescending: true });
    this.sorted = columns.find((column) => column.title === sortedBy);
    this.table = element("table");
    this.more = element("button.more", { onclick: () => this.extend() });
    parent.append(element("div.table", this.table), this.more);
  }

  show(rows) {
    this.rows = rows;
    this.draw();
  }

  extend() {
    this.limit *= 4;
    this.draw();
  }

  sortBy(column) {
    this.isDescending = column === this.sorted ? !this.isDescending : column.style.includes("number");
    this.sorted = column;
    this.draw();
    this.table.querySelector("[aria-sort] button")?.focus();
  }

  inOrder() {
    if (!this.sorted) return this.rows;
    const sign = this.isDescending ? -1 : 1;
    const { compare } = new Intl.Collator("en", { numeric: true });
    return [...this.rows].sort((left, right) => {
      const [a, b] = [this.sorted.value(left) ?? null, this.sorted.value(right) ?? null];
      if (a === null || b === null) return (a === null) - (b === null);
      return sign * (typeof a === "string" ? compare(a, b) : a - b);
    });
  }

  heading(column) {
    const button = element("button", { onclick: () => this.sortBy(column), title: column.hint ?? "" }, column.title);
    const heading = element(`th.${column.style.replace("code", "")}`, { scope: "col" }, button);
    if (column === this.sorted) heading.setAttribute("aria-sort", this.isDescending ? "descending" : "ascending");
    return heading;
  }

  line(row, columns) {
    return element(this.isChosen(row) ? "tr.chosen" : "tr", ...columns.map((column) => {
      const content = (column.cell ?? column.value)(row);
      return element(`td.${column.style}`, { title: typeof content === "string" ? content : "" }, content);
    }));
  }

  draw() {
    const columns = this.columns.filter((column) => this.rows.some((row) => (column.value(row) ?? "") !== ""));
    const lines = this.inOrder().slice(0, this.limit).map((row) => this.line(row, columns));
    this.table.replaceChildren(
      element("thead", element("tr", ...columns.map((column) => this.heading(column)))),
      element("tbody", ...(lines.length ? lines : [element("tr", element("td.faint", "Nothing matches."))])));
    this.more.hidden = this.rows.length <= this.limit;
    this.more.textContent = `${formatCount(this.limit)} of ${formatCount(this.rows.length)} rows: show more`;
  }
}

function shareCell(part, whole) {
  const filled = styled(element("span"), { width: percent(whole > 0 ? part / whole : 0) });
  return element("span.share", formatShare(part, whole), element("span.bar", filled));
}

function numberColumn(title, value, format, style = "number") {
  return { title, value, style, cell: (row) => ((value(row) ?? null) === null ? "" : format(value(row))) };
}
