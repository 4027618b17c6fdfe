// Finding and ranking the hits of a query, in the word files that searching.py writes and describes.
"use strict";
{
  const { cards, words } = holdsup;
  // These four are as in searching.py.
  const FIRST_CHARACTER = "0".codePointAt(0);
  const BUCKETS = 4;
  const MAX_WORD_LENGTH = 60;
  const NAME_MARK = "=";
  const LONGER_WORD_SHARE = 0.6; // of the score, for a word that the term only begins
  const SHORTEST_LENGTH = 500; // added to each length, so that a very short item does not win by that alone
  const ENTRY_SHARE = 0.7; // of the score, so that what was written comes before what was measured
  const NAMED_SCORE = 1e6;

  // By code, each item that has a word which starts so: its best score for such a word, and its place in its group.
  async function lookUp(start) {
    const files = await cards.loadGroups(await cards.allGroups(), `words${start.codePointAt(0) % BUCKETS}`);
    const found = new Map();
    for (const { codes, lengths, words: lines } of files) {
      for (let at = lines.indexOf(`\n${start}`); at >= 0; at = lines.indexOf(`\n${start}`, at + 1)) {
        const space = lines.indexOf(" ", at);
        const share = space <= at + 1 + start.length ? 1 : LONGER_WORD_SHARE;
        for (let posting = space + 1; lines[posting] !== "\n"; posting += 2) {
          const index = lines.charCodeAt(posting) - FIRST_CHARACTER;
          const score = (lines.charCodeAt(posting + 1) - FIRST_CHARACTER) * share;
          if (score > (found.get(codes[index])?.score ?? 0)) found.set(codes[index], { score, index, length: lengths[index] });
        }
      }
    }
    return { found, total: files.reduce((sum, file) => sum + file.codes.length, 0) };
  }

  // The code or the paper's id that a query may be, with the claim that it names.
  function nameIn(query) {
    const [, name, claim] = query.trim().match(/^(.*?)(?:[#\s]c0*(\d+[a-z]?))?$/is);
    const identifier = name.replace(/^(https?:\/\/)?(www\.|dx\.)?(arxiv\.org\/(abs|pdf)\/|doi\.org\/|arxiv[:-]|doi:)\s*/i, "");
    const withoutVersion = identifier.replace(/^(\d{4}\.\d{4,5})(v\d+)?(\.pdf)?$/, "$1");
    const spellings = new Set([cards.plainCode(withoutVersion), withoutVersion.toLowerCase().replace(/\s/g, "")]);
    return { names: [...spellings].filter(Boolean), claim: claim && `C${claim.toLowerCase()}` };
  }

  // Return [code, details] for each item or entry that has every word of the query, or is named by it, best first.
  holdsup.search = async (query) => {
    const terms = words.termsOf(query);
    const { names, claim } = nameIn(query);
    const [byTerm, byName] = await Promise.all([
      Promise.all(terms.map(lookUp)),
      Promise.all(names.map((name) => lookUp(`${(NAME_MARK + name).slice(0, MAX_WORD_LENGTH)} `))),
    ]);
    const hits = new Map();
    for (const [code, { index, length }] of byTerm[0]?.found ?? []) {
      if (!byTerm.every(({ found }) => found.has(code))) continue;
      const score = byTerm.reduce((sum, { found, total }) => sum + found.get(code).score * Math.log(1 + total / found.size), 0);
      const share = cards.isEntry(code) ? ENTRY_SHARE : 1;
      hits.set(code, { index, terms, score: (score * share) / Math.log(SHORTEST_LENGTH + length) });
    }
    for (const [code, { index, score }] of byName.flatMap(({ found }) => [...found])) {
      hits.set(code, { index, terms, score: NAMED_SCORE + score, isNamed: true, claim });
    }
    return [...hits].sort(([, a], [, b]) => b.score - a.score);
  };
}
