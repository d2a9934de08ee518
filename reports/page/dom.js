// Making elements. Users' names reach the page only as text nodes: nothing here parses markup.
"use strict";

const byId = (id) => document.getElementById(id);

// element("td.wide.code", {title}, child...): the properties may be left out.
function element(description, ...children) {
  const [tag, ...classes] = description.split(".");
  const made = document.createElement(tag);
  made.classList.add(...classes.filter(Boolean));
  if (children[0]?.constructor === Object) Object.assign(made, children.shift());
  made.append(...children.filter(Boolean));
  return made;
}

function styled(target, properties) {
  for (const [name, value] of Object.entries(properties)) target.style.setProperty(name, value);
  return target;
}

const percent = (fraction) => `${(100 * fraction).toFixed(4)}%`;
const linkButton = (text, onclick) => element("button.link.name", { onclick, title: text }, text);

function fillList(id, lines) {
  byId(id).replaceChildren(...lines.filter(Boolean).map((line) => element("li", line)));
}

// Shows a section, and lists it at the top of the page.
function reveal(id) {
  const section = byId(id);
  section.hidden = false;
  byId("contents").replaceChildren(
    ...[...document.querySelectorAll("section:not([hidden])")].map((each) =>
      element("a", { href: `#${each.id}` }, each.querySelector("h2").textContent)));
  return section;
}

function showTooltip(x, y, lines) {
  const tooltip = byId("tooltip");
  tooltip.replaceChildren(...lines.filter(Boolean));
  tooltip.hidden = false;
  const { width, height } = styled(tooltip, { left: "0px" }).getBoundingClientRect();
  const left = Math.max(8, Math.min(x + 12, document.documentElement.clientWidth - width - 8));
  const top = y + height + 24 < innerHeight ? y + 18 : Math.max(8, y - height - 12);
  styled(tooltip, { left: `${left}px`, top: `${top}px` });
}

function hideTooltip() {
  byId("tooltip").hidden = true;
}
