// Showing a hit of the search: the passage that matches best, with the words marked, and a link that opens there.
"use strict";
{
  const { make, cards, words } = holdsup;
  const TEXTS_PER_FILE = 10; // as in searching.py
  const CELL_SEPARATOR = " · "; // as in prose.py
  const EXCERPT_LENGTH = 220;
  const LEAD_LENGTH = 60; // before the first matching word

  const countTerms = (found) => new Set(found.map(({ term }) => term)).size;

  // The id of the claim whose row a line of the body is, if it is one.
  function claimOf(line, claims) {
    const cells = line.split(CELL_SEPARATOR);
    const ids = cells.map((cell) => cell.trim().toLowerCase().replace(/^c0*(?=\d)/, "C"));
    return cells.length > 1 ? claims.find((claim) => ids.includes(claim)) : undefined;
  }

  // An item's passages. Of those that match equally well, the first is shown.
  function passagesOf(texts) {
    const body = texts.body.split("\n").map((text) => ({ text, claim: claimOf(text, texts.claims), isInBody: true }));
    const claims = body.filter(({ claim }) => claim);
    return [...claims, { text: texts.summary }, ...body.filter(({ claim }) => !claim), { text: texts.fields }].filter(({ text }) => text);
  }

  function bestPassage(passages, terms) {
    let best = { ...(passages.find(({ claim }) => !claim) ?? { text: "" }), found: [] };
    for (const passage of passages) {
      const found = words.findTerms(passage.text, terms);
      if (countTerms(found) > countTerms(best.found)) best = { ...passage, found };
      if (countTerms(best.found) === terms.length) break;
    }
    return best;
  }

  // The match from which an excerpt reaches the most terms.
  function bestMatch(found) {
    const reach = (index) => countTerms(found.slice(index, index + 30).filter(({ end }) => end <= found[index].start + EXCERPT_LENGTH - LEAD_LENGTH));
    const reaches = found.slice(0, 200).map((_, index) => reach(index));
    return found[reaches.indexOf(Math.max(...reaches))];
  }

  function excerptOf(text, match) {
    let start = Math.max(0, (match?.start ?? 0) - LEAD_LENGTH);
    if (start) start += text.slice(start, match.start).indexOf(" ") + 1;
    const end = start + EXCERPT_LENGTH;
    return `${start ? "…" : ""}${text.slice(start, end)}${end < text.length ? "…" : ""}`.toWellFormed();
  }

  // A text fragment, with which the browser scrolls to a match and marks it. The next words tell it from others.
  function fragmentOf(text, match) {
    const encode = (part) => encodeURIComponent(part.toWellFormed()).replaceAll("-", "%2D");
    const [following] = text.slice(match.end).match(/^(?: [\p{L}]+(?=[ .,;:]|$)){0,3}/u);
    return `#:~:text=${encode(text.slice(match.start, match.end) + following)}`;
  }

  // Return a hit's row, and a function that adds its excerpt, which takes another file.
  function describeHit(card, hit) {
    const excerpt = make("span", { className: "small muted" });
    const heading = make("b", {}, ...(card.html ? [cards.title(card)] : words.marked(card.title, hit.terms)));
    const link = make("a", { href: `${card.code}.html` }, ...cards.kicker(card), heading, excerpt);

    async function addExcerpt() {
      const file = await cards.loadGroup(cards.groupOf(card.code), `texts${Math.floor(hit.index / TEXTS_PER_FILE)}`);
      const passages = passagesOf(file[hit.index % TEXTS_PER_FILE]);
      const inHeading = words.findTerms(`${card.code} ${card.title}`, hit.terms);
      const opensAtTop = hit.isNamed || countTerms(inHeading) === hit.terms.length;
      const namedClaim = hit.claim && passages.find(({ claim }) => claim === hit.claim);
      const passage = namedClaim || bestPassage(passages.filter(({ claim, isInBody }) => !(opensAtTop && claim) && !(hit.isNamed && isInBody)), hit.terms);
      const match = passage.found?.length ? bestMatch(passage.found) : undefined;
      excerpt.append(...words.marked(excerptOf(passage.text, match), hit.terms));
      if (passage.claim) {
        link.href = `${card.code}.html#${passage.claim}`;
        link.querySelector(".code").after(make("span", { className: "claim-id" }, `#${passage.claim}`));
      } else if (match && passage.isInBody && !opensAtTop) {
        link.href = `${card.code}.html${fragmentOf(passage.text, match)}`;
      }
    }

    return { row: make("li", {}, link), addExcerpt };
  }

  holdsup.describeHit = describeHit;
}
