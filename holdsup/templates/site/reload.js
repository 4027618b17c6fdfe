// Added to each page by `holdsup serve` only.
{
  const version = document.currentScript.dataset.version;
  setInterval(async () => {
    const answer = await fetch("/.version").catch(() => null);
    if (answer?.ok && (await answer.text()) !== version) location.reload();
  }, 400);
}
