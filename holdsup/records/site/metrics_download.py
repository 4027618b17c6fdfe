"""Writing an entry's metrics as CSV. It does without pandas, which is slow to import."""

import csv
import io
from collections.abc import Mapping

from holdsup.metrics import Metric


def metrics_csv(metrics: Mapping[str, Metric]) -> bytes:
    """Return a row for each metric, with every digit. No cell starts with a user's text, so none is a formula."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC, lineterminator="\n")
    writer.writerow(["metric", *Metric._fields])
    for name, metric in metrics.items():
        writer.writerow([name, *metric._replace(reason=metric.reason and f"undefined: {metric.reason}")])
    return text.getvalue().encode(errors="replace")
