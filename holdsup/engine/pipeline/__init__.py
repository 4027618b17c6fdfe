"""From a method or a study to entries: the registry, requests and their keys, and the runners."""
