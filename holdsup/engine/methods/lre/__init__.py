"""Linear relational embeddings: fitting, editing and the scored sweep."""
