// Exploring the graph around one item, in graph.html. It is drawn as a tree that grows to both sides, so no label
// hides another. It starts two steps out, and the URL keeps what has been opened since.
"use strict";
{
  const { make, thousands, cards } = holdsup;
  const FIRST_STEP = 7; // neighbours shown at first on each side of the item
  const SECOND_STEP = 2; // and of each of those
  const MORE = 12; // that a click adds
  const SVG = "http://www.w3.org/2000/svg";

  const explorer = document.getElementById("Explorer");
  const query = new URLSearchParams(location.search);
  // How many neighbours a node shows, where that was changed: by its code, or by "in" and "out" for the centre.
  const limits = new Map(query.getAll("open").map((pair) => pair.split(":")).map(([key, limit]) => [key, Number(limit) || 0]));
  let withMentions = query.get("mentions") !== "no";

  const tree = make("div", { className: "tree" });
  const lines = document.createElementNS(SVG, "svg");
  const frame = make("div", { className: "frame", tabIndex: 0, role: "group", ariaLabel: "Graph" }, tree);
  let graph;
  let centre;
  let nodes; // by code

  // Choose the nodes, nearest first, so that each item is drawn once and as near to the centre as it can be.
  function chooseNodes() {
    const root = { code: centre, depth: 0 };
    nodes = new Map([[centre, root]]);

    function branch(parent, key, candidates, usualLimit, side) {
      const fresh = candidates.filter(({ code }) => !nodes.has(code));
      const children = fresh.slice(0, limits.get(key) ?? usualLimit).map((neighbour) => ({ ...neighbour, parent, side, depth: parent.depth + 1 }));
      for (const child of children) nodes.set(child.code, child);
      return { key, side, children, candidates };
    }

    const around = graph.neighbours(centre, withMentions);
    root.incoming = branch(root, "in", around.filter(({ isIncoming }) => isIncoming), FIRST_STEP, "left");
    root.outgoing = branch(root, "out", around.filter(({ isOutgoing }) => isOutgoing), FIRST_STEP, "right");
    const direct = new Set(around.map(({ code }) => code));
    for (const node of nodes.values()) { // this also reaches the nodes that it adds
      if (node === root) continue;
      const further = graph.neighbours(node.code, withMentions).filter(({ code }) => !direct.has(code));
      node.branch = branch(node, node.code, further, node.depth === 1 ? SECOND_STEP : 0, node.side);
    }
    return root;
  }

  function setLimit(key, limit) {
    limits.set(key, limit);
    redraw(key);
  }

  const notDrawn = (branch) => branch.candidates.filter(({ code }) => !nodes.has(code)).length;

  function branchElement(branch, cardsByCode) {
    const list = make("ul", { className: branch.side }, ...branch.children.map((child) => subtreeElement(child, cardsByCode)));
    if (branch.children.length && notDrawn(branch)) {
      const onclick = () => setLimit(branch.key, branch.children.length + MORE);
      list.append(make("li", {}, make("button", { className: "more", id: `More ${branch.key}`, onclick }, `${thousands(notDrawn(branch))} more`)));
    }
    return list;
  }

  function toggleButton({ code, branch }) {
    const isOpen = branch.children.length > 0;
    const label = isOpen ? `Hide the neighbours of ${code}` : `Show the ${notDrawn(branch)} other neighbours of ${code}`;
    const onclick = () => setLimit(code, isOpen ? 0 : MORE);
    return make("button", { className: "toggle", id: `Toggle ${code}`, title: label, ariaLabel: label, onclick }, isOpen ? "−" : `+${thousands(notDrawn(branch))}`);
  }

  // Its code, how it is joined to the node before it, and its title. A status is shown only if it is a warning.
  function nodeLink(node, card) {
    const relations = new Set(node.edges?.map(({ relation }) => relation.replaceAll("_", " ")));
    const status = cards.status(card);
    const isWarning = status.matches(".flag, .badge:not(.is-current)");
    const relation = make("span", { className: "muted" }, node.isMention ? "" : [...relations].join(", "));
    return make("a", { className: "ref", href: `${node.code}.html` },
      make("span", {}, make("span", { className: "code" }, node.code), " ", relation),
      make("span", {}, isWarning ? status : "", " ", cards.title(card)));
  }

  function nodeElement(node, card) {
    node.element = make("div", { className: node.depth ? "node" : "node centre", id: `Node ${node.code}` }, nodeLink(node, card));
    if (node.depth) {
      const label = `Centre the graph on ${node.code}`;
      node.element.append(make("a", { className: "recentre", href: `?item=${node.code}`, title: label, ariaLabel: label }, "◎"));
      if (node.branch.children.length || notDrawn(node.branch)) node.element.append(toggleButton(node));
    }
    for (const name of ["mouseenter", "focusin"]) node.element.addEventListener(name, () => drawLines(node));
    for (const name of ["mouseleave", "focusout"]) node.element.addEventListener(name, () => drawLines());
    return node.element;
  }

  const subtreeElement = (node, cardsByCode) => make("li", {}, nodeElement(node, cardsByCode.get(node.code)), branchElement(node.branch, cardsByCode));

  function svgElement(tag, attributes) {
    const element = document.createElementNS(SVG, tag);
    for (const [name, value] of Object.entries(attributes)) element.setAttribute(name, value);
    return element;
  }

  // A curve from a node to a neighbour of it, with an arrowhead at each end that is referred to.
  function line(from, to, { isMention, isIncoming, isOutgoing }, className) {
    const box = ({ element }) => ({ left: element.offsetLeft, right: element.offsetLeft + element.offsetWidth, y: element.offsetTop + element.offsetHeight / 2 });
    const [a, b] = [box(from), box(to)];
    const isSameColumn = a.left < b.right && b.left < a.right;
    const goesRight = isSameColumn ? from.side === "left" : a.left < b.left;
    const start = goesRight ? a.right : a.left;
    const end = goesRight === isSameColumn ? b.right : b.left;
    const bend = isSameColumn ? start + (goesRight ? 40 : -40) : (start + end) / 2;
    return svgElement("path", {
      d: `M${start} ${a.y}C${bend} ${a.y} ${bend} ${b.y} ${end} ${b.y}`,
      class: `${className} ${isMention ? "mention" : "named"} ${isIncoming ? "incoming" : ""} ${isOutgoing ? "outgoing" : ""}`,
    });
  }

  // Draw the tree's lines, and all those of a node that is pointed at.
  function drawLines(pointedAt) {
    const arrow = svgElement("marker", { id: "Arrow", viewBox: "0 0 8 8", refX: 8, refY: 4, markerWidth: 8, markerHeight: 8, markerUnits: "userSpaceOnUse", orient: "auto-start-reverse" });
    arrow.append(svgElement("path", { d: "M0 0L8 4L0 8z" }));
    const drawn = [...nodes.values()].filter(({ parent }) => parent).map((node) => line(node.parent, node, node, ""));
    for (const neighbour of pointedAt ? graph.neighbours(pointedAt.code, withMentions) : []) {
      if (nodes.has(neighbour.code)) drawn.push(line(pointedAt, nodes.get(neighbour.code), neighbour, "lit"));
    }
    lines.replaceChildren(arrow, ...drawn);
  }

  async function draw() {
    const root = chooseNodes();
    const cardsByCode = await cards.cardsOf([...nodes.keys()]);
    if (root !== nodes.get(centre)) return; // a later click has overtaken this one
    tree.replaceChildren(lines, branchElement(root.incoming, cardsByCode), nodeElement(root, cardsByCode.get(centre)), branchElement(root.outgoing, cardsByCode));
    drawLines();
  }

  // Draw again and put the state in the URL. The node that was clicked stays where it is on the screen.
  async function redraw(key) {
    const url = new URLSearchParams({ item: centre, ...(withMentions ? {} : { mentions: "no" }) });
    for (const [each, limit] of limits) url.append("open", `${each}:${limit}`);
    history.replaceState(null, "", `?${url}`);
    const place = () => (nodes.get(key) ?? nodes.get(centre)).element.getBoundingClientRect();
    const before = place();
    const focused = document.activeElement.id;
    await draw();
    frame.scrollBy(place().left - before.left, place().top - before.top);
    document.getElementById(focused)?.focus({ preventScroll: true });
  }

  function controls() {
    const mentions = make("input", { type: "checkbox", checked: withMentions });
    mentions.onchange = () => {
      withMentions = mentions.checked;
      redraw();
    };
    const legend = "An arrow points to what is referred to. A dashed line is a mention in prose. Point at an item to see its other links.";
    return make("p", { className: "controls small muted" }, make("label", {}, mentions, " Mentions"), make("span", {}, legend));
  }

  async function start() {
    graph = await holdsup.loadGraph();
    centre = graph.find(query.get("item") ?? "");
    if (!centre) {
      explorer.replaceChildren(make("p", {}, "Open an item, and choose Explore above its graph."));
      return;
    }
    document.title = `${centre}: ${document.title}`;
    document.querySelector("h1").append(" around ", make("a", { href: `${centre}.html` }, centre));
    lines.ariaHidden = true;
    explorer.replaceChildren(controls(), frame);
    await draw();
    const { element } = nodes.get(centre);
    frame.scrollTo(element.offsetLeft + (element.offsetWidth - frame.clientWidth) / 2, element.offsetTop - frame.clientHeight / 2);
    new ResizeObserver(() => drawLines()).observe(tree);
  }

  start().catch((error) => (explorer.textContent = error.message));
}
