// Splitting text into words as searching.py does, and finding a query's words in a text.
"use strict";
{
  const MAX_WORD_LENGTH = 60; // as in searching.py
  const MAX_TERMS = 24;
  // Chinese and Japanese, as in unspaced.py.
  const UNSPACED = "\\u3005-\\u3007\\u3041-\\u3096\\u309d-\\u309f\\u30a1-\\u30fa\\u30fc-\\u30ff\\uff66-\\uff9f\\u3400-\\u4dbf\\u4e00-\\u9fff\\uf900-\\ufaff\\u{20000}-\\u{323af}";
  const PIECE = new RegExp(`(?<unspaced>[${UNSPACED}]+)|(?:(?![${UNSPACED}])[\\p{L}\\p{N}\\u0300-\\u036f])+`, "gu");

  function fold(text) {
    if (/^[\0-\x7f]*$/.test(text)) return text.toLowerCase();
    return text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").normalize("NFC").toLowerCase().replaceAll("ς", "σ");
  }

  // The words of a query. In Chinese and Japanese, they are its pairs of letters.
  function termsOf(query) {
    const terms = [];
    for (const piece of fold(query).matchAll(PIECE)) {
      const letters = [...piece[0]];
      if (piece.groups.unspaced && letters.length > 1) terms.push(...letters.slice(1).map((letter, index) => letters[index] + letter));
      else terms.push(letters.slice(0, MAX_WORD_LENGTH).join(""));
    }
    return [...new Set(terms)].slice(0, MAX_TERMS);
  }

  // Where a text has a word that one of the terms begins, in order.
  function findTerms(text, terms) {
    const found = [];
    for (const piece of text.matchAll(PIECE)) {
      const word = fold(piece[0]);
      const end = piece.index + piece[0].length;
      for (const term of terms) {
        if (!piece.groups.unspaced) {
          if (word.startsWith(term)) found.push({ term, start: piece.index, end });
        } else if (word.length !== piece[0].length) { // folding has moved its letters, as it does with narrow kana
          if (word.includes(term)) found.push({ term, start: piece.index, end });
        } else {
          for (let at = word.indexOf(term); at >= 0; at = word.indexOf(term, at + 1)) {
            found.push({ term, start: piece.index + at, end: piece.index + at + term.length });
          }
        }
      }
    }
    return found.sort((a, b) => a.start - b.start);
  }

  // A text as nodes, with the terms marked.
  function marked(text, terms) {
    const nodes = [];
    let doneUpTo = 0;
    for (const { start, end } of findTerms(text, terms)) {
      if (start > doneUpTo || !nodes.length) nodes.push(text.slice(doneUpTo, start), holdsup.make("mark"));
      if (end > doneUpTo) nodes.at(-1).append(text.slice(Math.max(start, doneUpTo), end));
      doneUpTo = Math.max(doneUpTo, end);
    }
    return [...nodes, text.slice(doneUpTo)];
  }

  holdsup.words = { fold, termsOf, findTerms, marked };
}
