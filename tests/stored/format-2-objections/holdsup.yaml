title: Format 2, with objections and other counts
