// The table of hot functions, for the samples that the explorer shows.
"use strict";

function functionColumns(explorer) {
  const share = (title, key, hint) => ({
    title, hint, style: "number", value: (row) => row[key], cell: (row) => shareCell(row[key], explorer.root.weight),
  });
  return [
    {
      title: "Function", style: "wide.code", value: (row) => row.frame.name,
      cell: (row) => linkButton(row.frame.name, () => explorer.pick(row.frame)),
    },
    { title: "Binary", style: "text.faint", value: (row) => row.frame.binary },
    share("Self", "self", "Samples that ended in the function"),
    share("Total", "total", "Samples with the function anywhere on the stack"),
    numberColumn("Own samples", (row) => row.samples, formatCount, "number.minor"),
  ];
}

function passesFilter(...texts) {
  const part = byId("filter").value.toLowerCase();
  return texts.some((text) => text.toLowerCase().includes(part));
}

function showFunctions(explorer) {
  const options = { sortedBy: "Self", limit: 20, isChosen: (row) => row.frame === explorer.picked };
  const table = new Table(reveal("functions"), functionColumns(explorer), options);
  let rows;
  const filter = () => table.show(rows.filter(({ frame }) => passesFilter(frame.name, frame.binary)));
  const update = () => {
    rows = explorer.profile.functions(explorer.selection).sort((a, b) => b.total - a.total);
    byId("functions-about").textContent = (explorer.scope && `Only ${explorer.scope}. `) +
      "Self is the function's own share, and total includes what it calls. Click one to find it in the graph.";
    filter();
  };
  byId("filter").oninput = filter;
  explorer.addEventListener("change", update);
  update();
}
