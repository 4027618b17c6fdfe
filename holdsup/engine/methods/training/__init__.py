"""The methods that train small models on corpora of known exposure: `pretrain` and `intervene`."""
