"""Count the word pairs and the families in families.csv, and write the numbers to pairs.json."""

import csv
import json

with open("families.csv", encoding="utf-8", newline="") as table:
    families = [row["family"] for row in csv.DictReader(table)]

with open("pairs.json", "w") as result:
    json.dump({"pairs": len(families), "families": len(set(families))}, result)
