// The kinds of list that filters.js works on. Each says how its rows are loaded, filtered and shown.
// A facet has a name in the URL, and a function that gives a row's values. A row looks as it does in the templates.
"use strict";
{
  const { make, fromHtml, load, cards } = holdsup;
  const MARGIN = "600px"; // a hit gets its excerpt when it comes this near to the window

  const facet = (name, value, more) => ({ name, values: (row) => [value(row) ?? []].flat().filter(Boolean), ...more });
  const itemLink = (code, claim) => make("a", { className: "ref code", href: `${code}.html${claim ? `#${claim}` : ""}` }, claim ? `${code}#${claim}` : code);
  const itemGroups = async () => (await load("search/groups")).items.map(([group]) => group);

  async function tagFacet(cardOf) {
    const spellings = new Map((await load("search/groups")).tags);
    return facet("tag", (row) => cardOf(row).tags, { label: (key) => spellings.get(key) ?? key, isMenu: true });
  }

  // A scheme's own axis is a facet under the name of its field.
  async function itemFacets(rows, cardOf) {
    const axes = new Set(rows.flatMap((row) => Object.keys(cardOf(row).axis ?? {})));
    const schemes = (await load("search/groups")).items.map(([, scheme]) => scheme);
    const facets = [
      facet("scheme", (row) => cardOf(row).scheme, { order: [...schemes, "evidence"] }),
      facet("status", (row) => cardOf(row).status),
      facet("verdict", (row) => cardOf(row).verdict, { order: ["met", "waiting", "unmet", "refuted"] }),
      await tagFacet(cardOf),
    ];
    for (const axis of axes) {
      const name = axis === "q" || facets.some((other) => other.name === axis) ? `${axis}-field` : axis;
      facets.push(facet(name, (row) => cardOf(row).axis?.[axis], { isMenu: true }));
    }
    return facets;
  }

  const items = {
    placeholder: "Filter by code or title",
    // A list that no filter describes, such as the worklist, names its items.
    async load({ codes }) {
      if (!codes) return cards.loadGroups(await itemGroups(), "cards");
      const cardsByCode = await cards.cardsOf(codes.split(" "));
      return codes.split(" ").map((code) => cardsByCode.get(code));
    },
    facets: (rows) => itemFacets(rows, (card) => card),
    text: (card) => `${card.code} ${cards.plainCode(card.code)} ${card.title}`,
    heading: (filter) => filter.get("scheme") || "Items",
    makeRow: (card) => make("li", {}, itemLink(card.code), make("span", {}, cards.title(card)), make("span", {}, card.verdict ? cards.badge(card.verdict) : "", " ", cards.status(card))),
  };

  const withoutTags = (html) => html.replace(/<[^>]*>/g, "").replaceAll("&lt;", "<").replaceAll("&gt;", ">").replaceAll("&amp;", "&");
  const claims = {
    placeholder: "Filter by any words",
    async load() {
      const rows = await cards.loadGroups(await itemGroups(), "claims");
      const cardsByCode = await cards.cardsOf(rows.map(({ note }) => note));
      return rows.map((claim) => ({ ...claim, card: cardsByCode.get(claim.note) }));
    },
    facets: async () => [
      facet("level", (claim) => claim.level, { order: ["strong", "moderate", "mixed", "weak", "not-claimed", "unrated"] }),
      facet("scheme", (claim) => claim.card.scheme, { isMenu: true }),
      facet("status", (claim) => claim.card.status, { isMenu: true }),
      await tagFacet((claim) => claim.card),
    ],
    text: (claim) => withoutTags(`${claim.note}#${claim.id} ${claim.claim} ${claim.strength} ${claim.support}`),
    makeRow: (claim) => make("tr", {},
      make("td", { className: "id" }, itemLink(claim.note, claim.id)),
      make("td", { className: "claim" }, fromHtml(claim.claim)),
      make("td", { className: "strength" }, cards.strength(claim)),
      make("td", { className: "support" }, fromHtml(claim.support))),
  };

  const placeName = ([code, claim]) => (claim ? `${code}#${claim}` : code);
  const placeLink = ([code, claim, exists]) => (exists ? itemLink(code, claim) : placeName([code, claim]));
  const entries = {
    placeholder: "Filter by id, kind, model or item",
    async load() {
      const rows = await cards.loadGroups((await load("search/groups")).entries, "cards");
      return rows.sort((a, b) => (a.created + a.code < b.created + b.code ? 1 : -1));
    },
    facets: async () => [
      facet("status", (entry) => entry.status),
      ...["kind", "model", "origin"].map((name) => facet(name, (entry) => entry[name], { isMenu: true })),
    ],
    text: (entry) => [entry.code, entry.title, entry.origin, entry.created.slice(0, 10), ...entry.places.map(placeName)].join(" "),
    makeRow(entry) {
      const places = entry.places.flatMap((place, index) => [index ? ", " : make("br"), placeLink(place)]);
      const details = make("span", { className: "muted small" }, `${entry.origin} ${entry.created.slice(0, 10)}`);
      return make("li", {},
        make("a", { className: "id", href: `${entry.code}.html` }, entry.code),
        make("span", {}, make("b", {}, entry.kind), ` ${entry.model} `, details, make("span", { className: "small" }, ...places)),
        cards.status(entry));
    },
  };

  const excerptAdders = new WeakMap();
  const nearWindow = new IntersectionObserver((changes) => {
    for (const { target } of changes.filter((change) => change.isIntersecting)) {
      nearWindow.unobserve(target);
      excerptAdders.get(target)();
    }
  }, { rootMargin: MARGIN });

  // Its rows come from the typed text, so it has no `text` by which to narrow them.
  const hits = {
    placeholder: "Search text, authors, tags, codes and evidence",
    async load(_, query) {
      const found = await holdsup.search(query);
      const cardsByCode = await cards.cardsOf(found.map(([code]) => code));
      return found.map(([code, hit]) => ({ hit, card: cardsByCode.get(code) }));
    },
    facets: (rows) => itemFacets(rows, ({ card }) => card),
    makeRow({ card, hit }) {
      const { row, addExcerpt } = holdsup.describeHit(card, hit);
      excerptAdders.set(row, addExcerpt);
      nearWindow.observe(row);
      return row;
    },
  };

  holdsup.lists = { items, claims, entries, hits };
}
