// Marks the sentence around the citation to which a backlink leads.
"use strict";
{
  // The same rule as `_SENTENCE_END` in prose.py.
  const SENTENCE_END = /[.!?](?<! al\.| cf\.| vs\.| Eq\.|Fig\.|e\.g\.|i\.e\.)["”)]?(?=\s+[^\sa-z0-9(])/g;
  const BLOCKS = "p, li, tr, summary, div, h2, h3, h4, h5, h6";

  // The texts of a block, but not those of the blocks inside it. A formula is one piece, and a flag is none.
  function piecesOf(block) {
    return [...block.childNodes].flatMap((node) => {
      if (node.nodeType === Node.TEXT_NODE || node.localName === "math") return [node];
      return node.matches(`${BLOCKS}, ul, ol, pre, blockquote, .flag, sup:has([href^="#fn:"])`) ? [] : piecesOf(node);
    });
  }

  const textOf = (piece) => piece.data ?? "$";

  function sentenceAround(text, position) {
    let start = 0;
    for (const match of text.matchAll(SENTENCE_END)) {
      const end = match.index + match[0].length;
      if (end > position) return [start, end];
      start = end + text.slice(end).search(/\S/);
    }
    return [start, text.length];
  }

  function mark(piece, start, end) {
    if (piece.data !== undefined) {
      piece = piece.splitText(start);
      piece.splitText(end - start);
    }
    const element = holdsup.make("mark", { className: "citing" });
    piece.replaceWith(element);
    element.append(piece);
  }

  function markTarget() {
    for (const old of document.querySelectorAll("mark.citing")) old.replaceWith(...old.childNodes);
    const link = location.hash.startsWith("#cite:") && document.getElementById(location.hash.slice(1));
    if (!link || !link.firstChild) return;
    const block = link.closest(BLOCKS);
    const pieces = piecesOf(block);
    const text = pieces.map(textOf).join("");
    const before = pieces.slice(0, Math.max(0, pieces.findIndex((piece) => link.contains(piece))));
    const position = before.map(textOf).join("").length;
    const [start, end] = block.localName === "tr" ? [0, text.length] : sentenceAround(text, position);
    let offset = 0;
    for (const piece of pieces) {
      const { length } = textOf(piece);
      if (offset < end && start < offset + length) mark(piece, Math.max(0, start - offset), Math.min(length, end - offset));
      offset += length;
    }
    link.scrollIntoView({ block: "center" });
  }

  markTarget();
  addEventListener("hashchange", markTarget);
}
