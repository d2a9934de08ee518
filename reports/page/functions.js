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

// The rows of `perfgauge top`, for waits and allocations.
function showAnswers({ answers, window }, explorer) {
  const isWall = window.event === "wall";
  const find = (row) => explorer.profile.frames.find(({ name }) => name === row.function);
  if (!isWall) {
    byId("answers").querySelector("h2").textContent = "Where memory is allocated";
    byId("answers").querySelector("p").textContent = "By method and class. Click one to find it in the graph.";
  }
  new Table(reveal("answers"), [
    {
      title: "Function", style: "wide.code", value: (row) => row.function,
      cell: (row) => (find(row) ? linkButton(row.function, () => explorer.pick(find(row))) : row.function),
    },
    { title: isWall ? "State" : "Class", style: "text", value: (row) => row.state ?? row.allocated ?? null },
    isWall ? numberColumn("Threads", (row) => row.threads, formatThreads) : numberColumn("Bytes", (row) => row.bytes, formatNumber),
    { title: "Share", style: "number", value: (row) => row.percent, cell: (row) => shareCell(row.percent, 100) },
  ], { sortedBy: "Share", limit: 8 }).show(answers);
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
