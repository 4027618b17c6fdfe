// Filtering a whole list, on whichever of its pages one is. The filter is kept in the URL.
// A page such as that of one tag is the whole list under a preset filter, which the URL can change.
"use strict";
{
  const { make, thousands, words } = holdsup;
  const MAX_CHIPS = 16; // a facet with more values is a menu
  const TEXT = "q";
  const narrowScreen = matchMedia("(max-width: 42rem)"); // as in style.css

  const listing = document.querySelector("[data-list]");
  const kind = holdsup.lists[listing.dataset.list];
  const container = listing.querySelector(".filtered");
  const heading = document.querySelector("h1");
  const original = { heading: [...heading.childNodes], title: heading.firstChild.textContent.trim(), rows: [...container.children] };
  const preset = new Map(Object.entries(JSON.parse(listing.dataset.preset ?? "{}")));
  const filter = new Map([...preset, ...new URLSearchParams(location.search)]);

  const input = make("input", { type: "search", className: "filter", placeholder: kind.placeholder, ariaLabel: kind.placeholder, value: filter.get(TEXT) ?? "" });
  const chipRows = make("div");
  const menus = make("span", { className: "menus" });
  const count = make("p", { className: "count small muted", role: "status" });
  const footer = make("p", { className: "small muted" });
  listing.prepend(make("div", { className: "controls" }, input, menus), chipRows, count);
  listing.append(footer);

  let rows = [];
  let facets = [];
  let searchedText;
  let latestUpdate;

  const chosen = (name) => filter.get(name) ?? "";
  const differsFromPreset = (name) => chosen(name) !== (preset.get(name) ?? "");

  function urlWith(changes) {
    const differing = [...new Map([...filter, ...changes])].filter(([name, value]) => value !== (preset.get(name) ?? ""));
    return location.pathname + (differing.length ? `?${new URLSearchParams(differing)}` : "");
  }

  function choose(name, value) {
    filter.set(name, value);
    history.replaceState(null, "", urlWith([]));
    update();
  }

  const foldedTexts = new WeakMap();
  function withTypedWords(candidates) {
    const typed = words.fold(chosen(TEXT)).split(/\s+/).filter(Boolean);
    if (!kind.text || !typed.length) return candidates;
    return candidates.filter((row) => {
      if (!foldedTexts.has(row)) foldedTexts.set(row, words.fold(kind.text(row)));
      return typed.every((word) => foldedTexts.get(row).includes(word));
    });
  }

  function passing(candidates, someFacets) {
    const inUse = someFacets.filter(({ name }) => chosen(name));
    return candidates.filter((row) => inUse.every(({ name, values }) => values(row).includes(chosen(name))));
  }

  // A URL that was typed may have a value in another letter case.
  function respell({ name, values }) {
    if (!chosen(name)) return;
    const known = [...new Set(rows.flatMap(values))];
    if (!known.includes(chosen(name))) filter.set(name, known.find((value) => value.toLowerCase() === chosen(name).toLowerCase()) ?? chosen(name));
  }

  // Each value of a facet, with how many rows choosing it would leave. The first stands for all.
  function optionsOf(facet, candidates) {
    const left = passing(candidates, facets.filter((other) => other !== facet));
    const totals = new Map();
    for (const value of left.flatMap((row) => [...new Set(facet.values(row))])) totals.set(value, (totals.get(value) ?? 0) + 1);
    if (chosen(facet.name) && !totals.has(chosen(facet.name))) totals.set(chosen(facet.name), 0);
    const values = [...totals.keys()];
    if (facet.order) values.sort((a, b) => facet.order.indexOf(a) - facet.order.indexOf(b));
    else values.sort((a, b) => a.localeCompare(b, undefined, { numeric: true }));
    const options = values.map((value) => ({ value, label: facet.label?.(value) ?? value, total: totals.get(value) }));
    return [{ value: "", label: "all", total: left.length }, ...options];
  }

  function chipRow({ name }, options) {
    const chips = options.map(({ value, label, total }) => {
      const chip = make("a", { href: urlWith([[name, value]]), id: `Chip ${name} ${value}` }, `${label} `, make("span", { className: "muted" }, thousands(total)));
      if (value === chosen(name)) chip.setAttribute("aria-current", "true");
      chip.onclick = (event) => {
        if (event.ctrlKey || event.metaKey || event.shiftKey) return;
        event.preventDefault();
        choose(name, value);
      };
      return chip;
    });
    return make("nav", { className: "choices", ariaLabel: `Filter by ${name}` }, make("span", { className: "name" }, name), ...chips);
  }

  function menu({ name }, options) {
    const label = name.replaceAll("_", " ");
    const text = (option) => (option.value ? `${option.label} (${thousands(option.total)})` : "all");
    const select = make("select", { name, id: `Menu ${name}` }, ...options.map((option) => make("option", { value: option.value }, text(option))));
    select.value = chosen(name);
    select.onchange = () => choose(name, select.value);
    return make("label", {}, `${label} `, select);
  }

  function showControls(candidates) {
    const focused = document.activeElement.id;
    chipRows.replaceChildren();
    menus.replaceChildren();
    for (const facet of facets) {
      const options = optionsOf(facet, candidates);
      const narrows = options.some(({ total }) => total < options[0].total);
      if (!narrows && !chosen(facet.name)) continue;
      if (facet.isMenu || options.length > MAX_CHIPS || narrowScreen.matches) menus.append(menu(facet, options));
      else chipRows.append(chipRow(facet, options));
    }
    listing.querySelector(":scope > [aria-label=Filter]")?.remove(); // the links that serve without a script
    document.getElementById(focused)?.focus();
  }

  function showRows(matching) {
    const isFiltered = !kind.text || [TEXT, ...facets.map(({ name }) => name)].some(differsFromPreset);
    listing.querySelector(":scope > [aria-label=Pages]")?.toggleAttribute("hidden", isFiltered);
    if (!isFiltered) {
      heading.replaceChildren(...original.heading);
      container.replaceChildren(...original.rows);
      footer.replaceChildren();
      const onThisPage = original.rows.length < matching.length ? `, of which ${thousands(original.rows.length)} are on this page` : "";
      count.textContent = `${thousands(matching.length)} in all${onThisPage}`;
      return;
    }
    const leavesPreset = [...preset.keys()].some(differsFromPreset);
    const title = leavesPreset && kind.heading ? kind.heading(filter) : original.title;
    heading.replaceChildren(`${title} `, make("span", { className: "muted" }, thousands(matching.length)));
    count.replaceChildren(`${thousands(matching.length)} ${matching.length === 1 ? "match" : "matches"}`);
    if (kind.text) count.append(" · ", make("a", { href: location.pathname }, "Clear the filter"));
    const onMore = (shown) => holdsup.remember({ shown });
    holdsup.showInBatches({ rows: matching, makeRow: kind.makeRow, container, footer, atLeast: history.state?.shown, onMore });
  }

  async function update() {
    const thisUpdate = (latestUpdate = {});
    try {
      const text = kind.text ? "" : chosen(TEXT);
      if (text !== searchedText) {
        const newRows = await kind.load(listing.dataset, text);
        const newFacets = await kind.facets(newRows);
        if (thisUpdate !== latestUpdate) return;
        [rows, facets, searchedText] = [newRows, newFacets, text];
        facets.forEach(respell);
      }
      const candidates = withTypedWords(rows);
      showControls(candidates);
      showRows(passing(candidates, facets));
    } catch (error) {
      count.textContent = error.message;
    }
    listing.ariaBusy = false;
  }

  input.oninput = () => choose(TEXT, input.value);
  listing.ariaBusy = Boolean(location.search); // the page's own rows are not those that were asked for
  update().then(holdsup.restoreScroll);
}
