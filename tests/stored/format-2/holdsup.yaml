title: Format 2
