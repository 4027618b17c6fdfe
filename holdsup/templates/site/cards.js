// Cards: the code, title, status and facets of each item and entry. data_pages.py writes them, by group.
"use strict";
{
  const { make, fromHtml, load } = holdsup;
  const GROUP_SIZE = 100; // as in urls.py
  const ENDED = ["rejected", "superseded", "dissolved"]; // as in vocabulary.py

  const isEntry = (code) => /^ev-[0-9a-f]{10}$/.test(code);

  // The same rule as `group_name` in urls.py.
  function groupOf(code) {
    if (isEntry(code)) return code.slice(0, "ev-0".length);
    const [, prefix, tail] = code.match(/(.*)-(.*)/);
    if (/^\d+$/.test(tail)) return `${prefix}-${Math.floor(tail / GROUP_SIZE)}`;
    return `${prefix}-${tail.match(/^\d{4}\.\d\d/)?.[0] ?? "t"}`;
  }

  const loadGroup = (group, kind) => load(`search/${group}.${kind}`);
  const loadGroups = async (groups, kind) => (await Promise.all(groups.map((group) => loadGroup(group, kind)))).flat();

  async function allGroups() {
    const { items, entries } = await load("search/groups");
    return [...items.map(([group]) => group), ...entries];
  }

  // A map from code to card, which has at least these codes.
  async function cardsOf(codes) {
    const cards = await loadGroups([...new Set(codes.map(groupOf))], "cards");
    return new Map(cards.map((card) => [card.code, card]));
  }

  // These three make what the macros in parts.html make.
  const badge = (word) => make("span", { className: `badge is-${word.replaceAll(" ", "-")}` }, word);
  const strength = (claim) => make("span", { className: `strength-badge level-${claim.level}`, title: claim.level }, fromHtml(claim.strength || "unrated"));
  function status(card) {
    if (isEntry(card.code)) return badge(card.status);
    return make("span", { className: ENDED.includes(card.status.toLowerCase()) ? "flag" : "status" }, card.status);
  }

  const title = (card) => (card.html ? fromHtml(card.html) : card.title);
  const kicker = (card) => [make("span", { className: "code" }, card.code), " ", status(card), " ", card.verdict ? badge(card.verdict) : ""];

  // Any spelling of a code, such as "theory 002", as search data has it.
  const plainCode = (text) => text.trim().toLowerCase().replace(/[-\s]+0*(?=\d+$)/, "-").replace(/\s/g, "");

  holdsup.cards = { isEntry, groupOf, loadGroup, loadGroups, allGroups, cardsOf, badge, strength, status, title, kicker, plainCode };
}
