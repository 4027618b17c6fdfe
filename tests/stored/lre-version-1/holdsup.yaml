title: "maps-st"

# The schemes are LIT, NOTE, THEORY and QUESTION. To add one, list them all:
#
# schemes:
#   LIT:
#   NOTE:
#   THEORY:
#   QUESTION:
#   CASE:
#     dir: record/cases.d
#     references:
#       tests: {scheme: THEORY, many: true, converse: tested_by}
