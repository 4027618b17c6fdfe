// Added to each page by `holdsup serve` only.
{
  const { version, error } = document.currentScript.dataset;
  if (error) {
    const banner = document.createElement("p");
    banner.setAttribute("role", "alert");
    banner.textContent = `This page is out of date, since the site could not be built.\n${error}`;
    banner.style.cssText =
      "position:sticky;top:0;z-index:99;margin:0;padding:.8rem 1.2rem;background:#8f1d1d;color:#fff;white-space:pre-wrap";
    document.body.prepend(banner);
  }
  setInterval(async () => {
    const answer = await fetch("/.version").catch(() => null);
    if (answer?.ok && (await answer.text()) !== version) location.reload();
  }, 400);
}
