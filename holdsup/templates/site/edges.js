// The record's graph, put together from what each file says of its own links. searching.py writes those.
"use strict";
{
  const { cards } = holdsup;
  const CITES = "cites";

  // Return `find`, which gives the code of today for any spelling of one, and `neighbours`.
  holdsup.loadGraph = async () => {
    const files = await cards.loadGroups(await cards.allGroups(), "links");
    const codes = new Map(); // by key
    for (const [code, [ownKey]] of files) codes.set(ownKey, code);
    for (const [code, keys] of files) {
      for (const key of keys) if (!codes.has(key)) codes.set(key, code);
    }

    const edges = new Map(files.map(([code]) => [code, []]));
    function add(sourceKey, relation, targetKey) {
      const edge = { source: codes.get(sourceKey), relation, target: codes.get(targetKey) };
      if (!edge.source || !edge.target || edge.source === edge.target) return;
      edges.get(edge.source).push(edge);
      edges.get(edge.target).push(edge);
    }
    for (const [, , , relations] of files) for (const relation of relations) add(...relation);
    for (const [, [ownKey], cited] of files) for (const key of cited) add(ownKey, CITES, key);

    // Each neighbour once, with the edges that join the two. Named relations come first, and give the direction.
    function neighbours(code, withMentions) {
      const found = new Map();
      for (const edge of edges.get(code)) {
        const isMention = edge.relation === CITES;
        if (isMention && !withMentions) break;
        const isIncoming = edge.target === code;
        const other = isIncoming ? edge.source : edge.target;
        if (!found.has(other)) found.set(other, { code: other, isMention, isIncoming: false, isOutgoing: false, edges: [] });
        const neighbour = found.get(other);
        if (isMention !== neighbour.isMention) continue;
        neighbour[isIncoming ? "isIncoming" : "isOutgoing"] = true;
        neighbour.edges.push(edge);
      }
      return [...found.values()];
    }

    function find(text) {
      if (edges.has(text)) return text;
      const wanted = cards.plainCode(text);
      return codes.get([...codes.keys()].find((key) => key.toLowerCase() === wanted));
    }

    return { find, neighbours };
  };
}
