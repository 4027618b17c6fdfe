// Showing many rows a batch at a time, since tens of thousands at once would freeze the tab.
"use strict";
{
  const { make, thousands } = holdsup;
  const BATCH = 500;

  // Fill `container` with the first rows, and `footer` with buttons for the rest.
  holdsup.showInBatches = ({ rows, makeRow, container, footer, atLeast = 0, onMore = () => {} }) => {
    let shown = 0;

    function showUpTo(end) {
      const batch = document.createDocumentFragment();
      for (const row of rows.slice(shown, end)) batch.append(makeRow(row));
      container.append(batch);
      shown = Math.min(end, rows.length);
      footer.replaceChildren();
      if (shown === rows.length) return;
      footer.append(`${thousands(shown)} of ${thousands(rows.length)} are shown. `);
      if (shown + BATCH < rows.length) footer.append(button(`Show ${BATCH} more`, shown + BATCH), " ");
      footer.append(button("Show all", rows.length));
    }

    function button(label, end) {
      const onclick = () => {
        showUpTo(end);
        onMore(shown);
      };
      return make("button", { onclick }, label);
    }

    container.replaceChildren();
    showUpTo(Math.max(BATCH, atLeast));
  };
}
