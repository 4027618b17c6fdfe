// What the site's scripts share, and the theme switch. It loads the others. Every page reads well without any of them.
// Text from the record only ever becomes textContent. `fromHtml` is for HTML that the site's own renderer escaped.
"use strict";
const holdsup = (() => {
  // Each script, in order, with a selector of what a page must have to need it.
  const SCRIPTS = [
    ["cards", "body"],
    ["words", "body"],
    ["ranking", "body"],
    ["excerpts", "body"],
    ["search", "body"],
    ["previews", "body"],
    ["batches", "[data-list], main table"],
    ["tables", "main table"],
    ["lists", "[data-list]"],
    ["filters", "[data-list]"],
    ["edges", "#Explorer"],
    ["graph", "#Explorer"],
    ["sentences", "[id^='cite:']"],
  ];

  function make(tag, properties = {}, ...children) {
    const element = Object.assign(document.createElement(tag), properties);
    element.append(...children);
    return element;
  }

  const fromHtml = (html) => make("template", { innerHTML: html }).content;
  const thousands = (number) => number.toLocaleString("en");

  // Data comes as scripts, since a page opened from disk may not fetch. Each calls `loaded`.
  const promises = new Map();
  const resolvers = new Map();
  function load(name) {
    if (!promises.has(name)) {
      promises.set(name, new Promise((resolve, reject) => {
        resolvers.set(name, resolve);
        const script = make("script", { src: `${name}.js` });
        script.onload = () => script.remove();
        script.onerror = () => {
          promises.delete(name);
          reject(new Error(`${name}.js could not be loaded.`));
        };
        document.head.append(script);
      }));
    }
    return promises.get(name);
  }
  const loaded = (name, data) => resolvers.get(name)(data);

  // What is kept here is still there after Back.
  const remember = (state) => history.replaceState({ ...history.state, ...state }, "");
  addEventListener("click", () => remember({ scrollY }), { capture: true });
  const restoreScroll = () => history.state?.scrollY && scrollTo(0, history.state.scrollY);

  // Storage can be forbidden, and the switch should still work for this page.
  function withStorage(use) {
    try {
      return use(localStorage);
    } catch {
      return null;
    }
  }
  const { style } = document.documentElement;
  style.colorScheme = withStorage((storage) => storage.getItem("theme")) ?? "";
  function switchTheme() {
    const isDark = style.colorScheme ? style.colorScheme === "dark" : matchMedia("(prefers-color-scheme: dark)").matches;
    style.colorScheme = isDark ? "light" : "dark";
    withStorage((storage) => storage.setItem("theme", style.colorScheme));
  }

  addEventListener("DOMContentLoaded", () => {
    (document.querySelector(".top") ?? document.body).append(
      make("button", { className: "open-search" }, "Search ", make("kbd", {}, "/")),
      make("button", { className: "theme", ariaLabel: "Switch between light and dark", onclick: switchTheme }, "◐"),
    );
    const neighbours = document.querySelector(".neighbours");
    neighbours?.querySelector("h2").after(
      make("a", { className: "explore", href: `graph.html?item=${neighbours.dataset.item}` }, "Explore"),
    );
    const wideFormulas = [...document.querySelectorAll("math")].filter((math) => math.clientWidth && math.scrollWidth > math.clientWidth);
    for (const formula of wideFormulas) formula.tabIndex = 0; // so that the keyboard can scroll it
    for (const [name, selector] of SCRIPTS) {
      if (document.querySelector(selector)) document.head.append(make("script", { src: `${name}.js`, async: false }));
    }
  });

  return { make, fromHtml, thousands, load, loaded, remember, restoreScroll };
})();
