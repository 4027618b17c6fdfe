"""Methods meet the record: what was asked, filing the result, and studies that chain the steps."""
