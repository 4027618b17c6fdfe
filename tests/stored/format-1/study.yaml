steps:
  count: {corpus: text.jsonl, relations: relations.csv, attach: "NOTE-001#C1"}
