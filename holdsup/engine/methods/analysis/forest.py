"""The predictions of a random forest, as scikit-learn's RandomForestRegressor makes them by default.

A cross-validation asks each forest about a few rows and then drops it. So features are sorted once for
all trees, a branch that no query row takes is never grown, and no tree is kept.
"""

import numpy as np
from numba import njit

TREES = 100


def forest_predictions(
    train: np.ndarray, target: np.ndarray, query: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit on `train` [rows, features] and predict `query` [rows, features]."""
    draws = rng.integers(len(train), size=(TREES, len(train)), dtype=np.int32)
    columns, asked = (np.ascontiguousarray(each.T, np.float32) for each in (train, query))
    order = np.argsort(columns, axis=1, kind="stable").astype(np.int32)
    return mean_of_trees(columns, np.array(target, np.float64), order, draws, asked, rng.integers(2**32))


@njit(cache=True, nogil=True)
def mean_of_trees(
    columns: np.ndarray, target: np.ndarray, order: np.ndarray, draws: np.ndarray, asked: np.ndarray, seed: int
) -> np.ndarray:
    """One fully grown regression tree for each row of `draws`, the training rows that it resampled."""
    np.random.seed(seed)
    features, size = columns.shape
    total, queries = np.zeros(asked.shape[1]), np.arange(asked.shape[1])
    rows, spare = np.empty((features, size + 1), np.uint32), np.empty(size + 1, np.uint32)
    weight, weighted, goes_left = np.empty(size), np.empty(size), np.empty(size, np.uint8)
    tried = np.arange(features)
    for drawn in draws:
        weight[:] = 0
        for row in drawn:
            weight[row] += 1
        for row in range(size):
            weighted[row] = weight[row] * target[row]
        for feature in range(features):
            count = 0
            for row in order[feature]:
                rows[feature, count] = row
                count += weight[row] > 0
        # A node is a range of `rows`, sorted by each feature, and the range of `queries` that reach it.
        nodes = [(0, count, 0, len(queries))]
        while nodes:
            low, high, first, last = nodes.pop()
            n, mass, pure = 0.0, 0.0, True
            for row in rows[0, low:high]:
                n, mass, pure = (n + weight[row], mass + weighted[row], pure & (target[row] == target[rows[0, low]]))
            best, chosen, cut = -1.0, -1, 0
            for k in range(0 if pure else features):
                other = np.random.randint(k, features)  # ties between features fall at random
                tried[k], tried[other] = tried[other], tried[k]
                values, sorted_rows = columns[tried[k]], rows[tried[k], low:high]
                n_left, mass_left = 0.0, 0.0
                if values[sorted_rows[0]] == values[sorted_rows[-1]]:
                    continue
                for i in range(len(sorted_rows) - 1):
                    row = sorted_rows[i]
                    n_left, mass_left = n_left + weight[row], mass_left + weighted[row]
                    gain, scale = (mass_left * n - mass * n_left) ** 2, n_left * (n - n_left)
                    if (gain > best * scale) & (values[row] != values[sorted_rows[i + 1]]):
                        best, chosen, cut = gain / scale * (1 + 1e-12), tried[k], low + i + 1
            if chosen < 0:
                for query in queries[first:last]:
                    total[query] += mass / n
                continue
            threshold = (np.float64(columns[chosen, rows[chosen, cut - 1]]) + columns[chosen, rows[chosen, cut]]) / 2
            middle = first
            for i in range(first, last):
                query = queries[i]
                queries[i], queries[middle] = queries[middle], query
                middle += asked[chosen, query] <= threshold
            for i in range(low, high):
                goes_left[rows[chosen, i]] = i < cut
            for feature in range(features):
                if feature != chosen:
                    mine, left, right = rows[feature, low:high], np.uint64(0), np.uint64(0)
                    for row in mine:
                        mine[left], spare[right] = row, row
                        left, right = left + goes_left[row], right + np.uint64(goes_left[row] == 0)
                    for j in range(right):
                        mine[left + j] = spare[j]
            if middle > first:
                nodes.append((low, cut, first, middle))
            if last > middle:
                nodes.append((cut, high, middle, last))
    return total / len(draws)
