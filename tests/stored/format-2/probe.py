import json
json.dump(json.load(open("made.json")), open("probe.json", "w"))
open("plot.png", "wb").write(b"\x89PNG\r\n\x1a\n")
