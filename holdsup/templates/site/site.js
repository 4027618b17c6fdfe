// Search, previews, filters and the theme switch. Every page reads well without this.
// Text from the record only ever becomes textContent.
"use strict";
const holdsup = (() => {
  const GROUP = 400; // as in urls.py
  const BUCKETS = 12; // as in searching.py
  const MOST_RESULTS = 30;

  const make = (tag, properties = {}, ...children) => {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  };

  // Data comes as scripts, since a page opened from disk may not fetch.
  const asked = new Map();
  const waiting = new Map();
  function load(name) {
    if (!asked.has(name)) {
      asked.set(name, new Promise((resolve, reject) => {
        waiting.set(name, resolve);
        const onerror = () => (asked.delete(name), reject(new Error(name)));
        document.head.append(make("script", { src: `search/${name}.js`, onerror }));
      }));
    }
    return asked.get(name);
  }

  const words = (text) =>
    text.normalize("NFKD").replace(/[\u0300-\u036f]/g, "").toLowerCase()
      .replace(/[\u3040-\u30ff\u3400-\u9fff]/g, " $& ").match(/[\p{L}\p{N}]+/gu) ?? [];
  const plainCode = (text) => text.trim().toLowerCase().replace(/[-\s]+0*(?=\d)/, "-");

  // The best weight of the word, or of a longer word that it begins, in each card that has either.
  async function matches(word, groups, cards) {
    const bucket = word.codePointAt(0) % BUCKETS;
    const found = new Map();
    (await Promise.all(groups.map((group) => load(`${group}.${bucket}`)))).forEach((postings, g) => {
      for (const other in postings) {
        if (!other.startsWith(word)) continue;
        for (const posting of postings[other]) {
          const card = cards[g][posting >> 4];
          const weight = (posting & 15) * (other === word ? 1 : 0.6);
          if (weight > (found.get(card) ?? 0)) found.set(card, weight);
        }
      }
    });
    return found;
  }

  async function search(query) {
    const groups = await load("groups");
    const cards = await Promise.all(groups.map(load));
    const wanted = [...new Set(words(query))].slice(0, 12).map((word) => word.slice(0, 60));
    const found = await Promise.all(wanted.map((word) => matches(word, groups, cards)));
    const total = cards.reduce((sum, group) => sum + group.length, 0);
    const code = plainCode(query);
    const ranked = [];
    for (const card of found[0]?.keys() ?? []) {
      if (!found.every((each) => each.has(card))) continue;
      const score = found.reduce((sum, each) => sum + each.get(card) * Math.log(1 + total / each.size), 0);
      ranked.push([plainCode(card[0]) === code ? Infinity : score / Math.log(50 + card[4]), card]);
    }
    return ranked.sort((a, b) => b[0] - a[0]).map(([, card]) => card);
  }

  const describe = ([code, title, status, summary]) => [
    make("span", { className: "code" }, code), " ", make("span", { className: "status" }, status),
    make("b", {}, title), make("span", { className: "small muted" }, summary),
  ];

  function setUpSearch(bar) {
    const input = make("input", { type: "search", placeholder: "Search titles and text", ariaLabel: "Search" });
    const count = make("p", { className: "small muted", role: "status" });
    const list = make("ul");
    const dialog = make("dialog", { className: "search", ariaLabel: "Search" }, input, count, list);
    const open = () => {
      dialog.showModal();
      input.select();
      load("groups").then((groups) => groups.map(load));
    };
    let latest = Promise.resolve();
    input.oninput = () => {
      const query = input.value;
      latest = search(query).then((cards) => {
        if (query !== input.value) return;
        count.textContent = query.trim() ? `${cards.length.toLocaleString("en")} found` : "";
        list.replaceChildren(...cards.slice(0, MOST_RESULTS).map((card) =>
          make("li", {}, make("a", { href: `${card[0]}.html` }, ...describe(card)))));
      }, () => (count.textContent = "The search data could not be loaded."));
    };
    dialog.onkeydown = (event) => {
      const stops = [input, ...list.querySelectorAll("a")];
      const step = { ArrowDown: 1, ArrowUp: -1 }[event.key];
      if (step) stops.at((stops.indexOf(document.activeElement) + step) % stops.length).focus();
      else if (event.key === "Enter" && event.target === input) latest.then(() => list.querySelector("a")?.click());
      else if (event.key === "Escape") dialog.close();
      else return;
      event.preventDefault();
    };
    dialog.addEventListener("click", (event) => event.target === dialog && dialog.close());
    addEventListener("keydown", (event) => {
      const typing = event.target.matches?.("input, textarea");
      if (dialog.open || !((event.key === "/" && !typing) || (event.key === "k" && (event.ctrlKey || event.metaKey)))) return;
      event.preventDefault();
      open();
    });
    bar.append(make("button", { className: "open-search", onclick: open }, "Search ", make("kbd", {}, "/")));
    document.body.append(dialog);
  }

  function setUpPreviews() {
    const box = make("div", { className: "preview", role: "tooltip", hidden: true });
    document.body.append(box);
    let current, timer;
    async function show(link) {
      const code = link.getAttribute("href").split(".html")[0];
      const [, prefix, tail] = code.match(/(.*)-(.*)/);
      const cards = await load(`${prefix}-${/^\d+$/.test(tail) ? Math.floor(tail / GROUP) : "t"}`);
      if (link !== current) return;
      box.replaceChildren(...describe(cards.find((card) => card[0] === code)));
      box.hidden = false;
      const at = link.getBoundingClientRect();
      const below = at.bottom + box.offsetHeight + 16 < innerHeight;
      box.style.top = `${scrollY + (below ? at.bottom + 8 : at.top - box.offsetHeight - 8)}px`;
      box.style.left = `${Math.max(8, Math.min(at.left, document.body.clientWidth - box.offsetWidth - 8))}px`;
    }
    function point(link) {
      if (link === current) return;
      clearTimeout(timer);
      current = link;
      box.hidden = true;
      if (link) timer = setTimeout(show, 200, link);
    }
    for (const name of ["mouseover", "focusin"]) addEventListener(name, (event) => point(event.target.closest?.("a.ref")));
    addEventListener("keydown", (event) => event.key === "Escape" && point(null));
  }

  function setUpFilter() {
    const rows = document.querySelector("main:not(.with-aside) .filtered");
    if (!rows) return;
    const input = make("input", { type: "search", className: "filter", placeholder: "Filter this page", ariaLabel: "Filter this page" });
    input.oninput = () => {
      const wanted = input.value.toLowerCase().split(/\s+/);
      for (const row of rows.children) row.hidden = !wanted.every((word) => row.textContent.toLowerCase().includes(word));
    };
    (rows.closest(".scroll") ?? rows).before(input);
  }

  // Storage can be forbidden, and the switch should still work for this page.
  const stored = (use) => { try { return use(localStorage); } catch { return null; } };
  const root = document.documentElement;
  root.style.colorScheme = stored((storage) => storage.getItem("theme")) ?? "";
  function switchTheme() {
    const dark = root.style.colorScheme ? root.style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    root.style.colorScheme = dark ? "light" : "dark";
    stored((storage) => storage.setItem("theme", root.style.colorScheme));
  }

  addEventListener("DOMContentLoaded", () => {
    const bar = document.querySelector(".top") ?? document.body;
    setUpSearch(bar);
    bar.append(make("button", { className: "theme", ariaLabel: "Switch between light and dark", onclick: switchTheme }, "◐"));
    setUpPreviews();
    setUpFilter();
  });

  return { loaded: (name, data) => waiting.get(name)(data), search };
})();
