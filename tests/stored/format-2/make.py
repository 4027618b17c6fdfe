import glob, json
try:
    open("override.txt")
except OSError:
    pass
json.dump({"n": sum(int(open(path).read()) for path in glob.glob("data/*"))}, open("made.json", "w"))
