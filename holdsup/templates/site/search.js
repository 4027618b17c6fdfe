// The search box, which shows the first hits. search.html shows them all.
"use strict";
{
  const { make, thousands, cards } = holdsup;
  const MAX_HITS = 12;

  const input = make("input", { type: "search", placeholder: "Search text, authors, tags, codes and evidence", ariaLabel: "Search" });
  const count = make("span", { role: "status" });
  const showAll = make("a", { className: "show-all", hidden: true }, "Show all, with filters");
  const list = make("ul", { className: "hits" });
  const dialog = make("dialog", { className: "search", ariaLabel: "Search" }, input, make("p", { className: "small muted" }, count, showAll), list);

  async function showHits(query) {
    const hits = await holdsup.search(query);
    if (query !== input.value) return;
    const first = hits.slice(0, MAX_HITS);
    const cardsByCode = await cards.cardsOf(first.map(([code]) => code));
    if (query !== input.value) return;
    const described = first.map(([code, hit]) => holdsup.describeHit(cardsByCode.get(code), hit));
    await Promise.all(described.map(({ addExcerpt }) => addExcerpt()));
    if (query !== input.value) return;
    const total = `${thousands(hits.length)} found`;
    count.textContent = !query.trim() ? "" : hits.length > MAX_HITS ? `The first ${MAX_HITS} of ${total}` : total;
    showAll.href = `search.html?${new URLSearchParams({ q: query })}`;
    showAll.hidden = hits.length < 2;
    list.replaceChildren(...described.map(({ row }) => row));
  }

  let latest = Promise.resolve();
  input.oninput = () => {
    latest = showHits(input.value).catch((error) => (count.textContent = error.message));
  };

  dialog.onkeydown = (event) => {
    if (event.isComposing) return; // these keys then choose among the letters of Chinese or Japanese
    const stops = [input, ...list.querySelectorAll("a")];
    const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
    if (step) stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
    else if (event.key === "Enter" && event.target === input) latest.then(() => list.querySelector("a")?.click());
    else if (event.key === "Escape") dialog.close();
    else return;
    event.preventDefault();
  };
  dialog.addEventListener("click", (event) => {
    const link = event.target.closest("a");
    if (link) holdsup.remember({ query: input.value });
    if (link || event.target === dialog) dialog.close(); // a hit may be on this very page
  });

  function open() {
    if (!input.value && history.state?.query) { // the reader has come back from a hit
      input.value = history.state.query;
      input.oninput();
    }
    dialog.showModal();
    input.select();
  }

  addEventListener("keydown", (event) => {
    const isTyping = event.target.matches?.("input, textarea, select");
    const isShortcut = (event.key === "/" && !isTyping) || (event.key === "k" && (event.ctrlKey || event.metaKey));
    if (dialog.open || !isShortcut) return;
    event.preventDefault();
    open();
  });
  document.querySelector(".open-search").onclick = open;
  document.body.append(dialog);
}
