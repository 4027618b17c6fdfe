// Previews of the item, the claim or the entry that a link leads to.
"use strict";
{
  const { make, fromHtml, cards } = holdsup;
  const DELAY_MS = 200;
  const GAP = 8;

  const box = make("div", { className: "preview", role: "tooltip", hidden: true });
  document.body.append(box);

  function describeClaim(card, claim) {
    return [
      make("span", { className: "code" }, `${card.code}#${claim.id}`), " ", cards.strength(claim),
      make("b", {}, fromHtml(claim.claim)),
      make("span", { className: "small muted" }, fromHtml(claim.support)),
      make("span", { className: "small muted" }, "In ", cards.title(card)),
    ];
  }

  async function describe(link) {
    const [, code, anchor] = decodeURIComponent(link.getAttribute("href")).match(/^(.*?)\.html(?:#(C\d+[a-z]?)$)?/);
    const group = cards.groupOf(code);
    const card = (await cards.cardsOf([code])).get(code);
    const claim = anchor && (await cards.loadGroup(group, "claims")).find(({ note, id }) => note === code && id === anchor);
    if (claim) return describeClaim(card, claim);
    const summaries = await cards.loadGroup(group, "summaries");
    return [...cards.kicker(card), make("b", {}, cards.title(card)), make("span", { className: "small muted" }, fromHtml(summaries[code]))];
  }

  let current;
  let timer;

  async function show(link) {
    const content = await describe(link);
    if (link !== current || !link.isConnected) return;
    box.replaceChildren(...content);
    box.hidden = false;
    const at = link.getBoundingClientRect();
    const fitsBelow = at.bottom + box.offsetHeight + 2 * GAP < innerHeight;
    box.style.top = `${scrollY + (fitsBelow ? at.bottom + GAP : at.top - box.offsetHeight - GAP)}px`;
    box.style.left = `${Math.max(GAP, Math.min(at.left, document.body.clientWidth - box.offsetWidth - GAP))}px`;
  }

  function pointAt(link) {
    if (link === current) return;
    clearTimeout(timer);
    current = link;
    box.hidden = true;
    if (link) timer = setTimeout(show, DELAY_MS, link);
  }

  const LINKS = "a:is(.ref, .id, .entry)[href*='.html']";
  for (const name of ["mouseover", "focusin"]) addEventListener(name, (event) => pointAt(event.target.closest?.(LINKS)));
  addEventListener("keydown", (event) => event.key === "Escape" && pointAt(null));
}
