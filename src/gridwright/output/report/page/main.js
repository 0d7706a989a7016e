/** @import { Part, Scope } from "./blocks" */
import { element } from "./dom.js";
import { render } from "./render.js";
import { themeButton } from "./theme.js";

/** @type {Part[]} */
const parts = JSON.parse(document.getElementById("parts")?.textContent ?? "[]");
const contents = element("nav");
contents.ariaLabel = "Contents";

/** @param {HTMLElement} node @param {string} title @param {string} className of its link */
function listed(node, title, className = "") {
  node.id = `${contents.childElementCount}-${title.toLowerCase().replace(/\W+/g, "-")}`;
  contents.append(Object.assign(element("a", className, title), { href: `#${node.id}` }));
  return node;
}

/** @param {Part} part */
function renderPart(part) {
  /** @type {Scope} */
  const scope = { source: `gridwright: ${part.subject}. ${part.caveat}` };
  const opening = element(
    "section",
    "opening",
    element("p", "subject", element("strong", "", part.kind), part.subject),
    element("h1", part.headline.length > 60 ? "long" : "", part.headline),
    element("p", "lead", part.lead),
    ...(part.caveat ? [element("p", "warning", part.caveat)] : []),
    ...part.opening.map((block) => render(block, scope)),
  );
  listed(opening, parts.length > 1 ? part.kind : "Summary", "part");
  const sections = part.sections.map(({ title, blocks }) => {
    const content = blocks.map((block) => render(block, scope));
    return listed(element("section", "", element("h2", "", title), ...content), title);
  });
  return element("div", "part", opening, ...sections);
}

const brand = element("span", "brand", "gridwright");
document.body.append(
  element("header", "", element("div", "", brand, contents, themeButton())),
  element("main", "", ...parts.map(renderPart)),
);
