"""The predictions of a random forest, as scikit-learn's RandomForestRegressor makes them by default.

The one difference is that a tree draws at most MAX_ROWS_DRAWN rows, as with scikit-learn's `max_samples`.

A cross-validation asks each forest about a few rows and then drops it. So features are sorted once for
all trees, a branch that no query row takes is never grown, and no tree is kept.

The functions under `njit` are compiled. A tree has thousands of tiny nodes, so they reuse their arrays, and
the steps are inlined. Where a condition is as often true as false, they count with it (True is 1) and do not branch.
"""

import numpy as np
from numba import njit

TREES = 100
MAX_ROWS_DRAWN = 8192  # over the paper's 7,830 facts; larger trees take far longer, and predict noisy counts no better
NO_SPLIT = -1  # in place of a feature's number
TIE_MARGIN = 1 + 1e-12  # a later split must beat the best by this factor, so that rounding breaks no tie


def forest_predictions(
    train: np.ndarray, target: np.ndarray, query: np.ndarray, rng: np.random.Generator
) -> np.ndarray:
    """Fit a forest to `train` [rows, features] and `target` [rows], and predict `query` [queries, features]."""
    rows_drawn = min(len(train), MAX_ROWS_DRAWN)
    resamples = rng.integers(len(train), size=(TREES, rows_drawn), dtype=np.int32)
    train_columns = np.ascontiguousarray(train.T, np.float32)
    return mean_of_trees(
        train_columns=train_columns,
        target=np.array(target, np.float64),
        sort_order=np.argsort(train_columns, axis=1, kind="stable").astype(np.int32),
        resamples=resamples,
        query_columns=np.ascontiguousarray(query.T, np.float32),
        seed=rng.integers(2**32),
    )


@njit(cache=True, nogil=True)
def mean_of_trees(
    train_columns: np.ndarray,  # [features, rows]
    target: np.ndarray,  # [rows]
    sort_order: np.ndarray,  # [features, rows], the row numbers sorted by each feature
    resamples: np.ndarray,  # [trees, draws], the row numbers that each tree drew
    query_columns: np.ndarray,  # [features, queries]
    seed: int,
) -> np.ndarray:
    """Grow one full regression tree on each resample, and return the trees' mean prediction for each query."""
    np.random.seed(seed)
    feature_count, row_count = train_columns.shape
    query_count = query_columns.shape[1]
    prediction_sums = np.zeros(query_count)

    # A node is a range of columns of `sorted_rows`, and the range of `queries` that reach it.
    sorted_rows = np.empty((feature_count, row_count + 1), np.uint32)  # the rows drawn, sorted by each feature
    queries = np.arange(query_count)
    weight = np.empty(row_count)  # how often each row was drawn
    weighted_target = np.empty(row_count)
    feature_order = np.arange(feature_count)
    goes_left = np.empty(row_count, np.uint8)
    scratch = np.empty(row_count + 1, np.uint32)

    for resample in resamples:
        _weigh_rows(resample, target, weight, weighted_target)
        drawn_count = _sort_drawn_rows(sort_order, weight, sorted_rows)
        nodes = [(0, drawn_count, 0, query_count)]
        while nodes:
            start, end, query_start, query_end = nodes.pop()
            n, total, is_pure = _sum_node(sorted_rows[0, start:end], target, weight, weighted_target)
            feature = NO_SPLIT
            cut = 0
            if not is_pure:
                feature, cut = _best_split(
                    train_columns, sorted_rows, start, end, weight, weighted_target, n, total, feature_order
                )
            if feature == NO_SPLIT:
                for query in queries[query_start:query_end]:
                    prediction_sums[query] += total / n
                continue

            last_left_value = train_columns[feature, sorted_rows[feature, cut - 1]]
            first_right_value = train_columns[feature, sorted_rows[feature, cut]]
            threshold = (np.float64(last_left_value) + first_right_value) / 2
            query_cut = _partition_queries(queries, query_start, query_end, query_columns, feature, threshold)
            _partition_rows(sorted_rows, start, cut, end, feature, goes_left, scratch)
            if query_cut > query_start:
                nodes.append((start, cut, query_start, query_cut))
            if query_end > query_cut:
                nodes.append((cut, end, query_cut, query_end))
    return prediction_sums / len(resamples)


@njit(inline="always")
def _weigh_rows(resample: np.ndarray, target: np.ndarray, weight: np.ndarray, weighted_target: np.ndarray) -> None:
    """Fill `weight` with how often the resample drew each row, and `weighted_target` with that times its target."""
    weight[:] = 0
    for row in resample:
        weight[row] += 1
    for row in range(len(target)):
        weighted_target[row] = weight[row] * target[row]


@njit(inline="always")
def _sort_drawn_rows(sort_order: np.ndarray, weight: np.ndarray, sorted_rows: np.ndarray) -> int:
    """Copy the rows that were drawn from `sort_order` to `sorted_rows`, and return how many there are."""
    drawn_count = 0
    for feature in range(len(sort_order)):
        drawn_count = 0
        for row in sort_order[feature]:
            sorted_rows[feature, drawn_count] = row  # the next row overwrites one that was not drawn
            drawn_count += weight[row] > 0
    return drawn_count


@njit(inline="always")
def _sum_node(
    rows: np.ndarray, target: np.ndarray, weight: np.ndarray, weighted_target: np.ndarray
) -> tuple[float, float, bool]:
    """Return the weight of these rows, the weighted sum of their targets, and whether all the targets are equal."""
    n = 0.0
    total = 0.0
    is_pure = True
    for row in rows:
        n += weight[row]
        total += weighted_target[row]
        is_pure &= target[row] == target[rows[0]]
    return n, total, is_pure


@njit(inline="always")
def _best_split(
    train_columns: np.ndarray,
    sorted_rows: np.ndarray,
    start: int,
    end: int,
    weight: np.ndarray,
    weighted_target: np.ndarray,
    n: float,
    total: float,
    feature_order: np.ndarray,
) -> tuple[int, int]:
    """Find the split of a node that most reduces the squared error.

    Return its feature, or NO_SPLIT if none varies, and where the right child starts in that feature's sorted rows.
    """
    best_gain = -1.0
    best_feature = NO_SPLIT
    best_cut = 0
    for turn in range(len(feature_order)):
        # The features are shuffled as they are tried, so that ties between them fall at random.
        pick = np.random.randint(turn, len(feature_order))
        feature = feature_order[pick]
        feature_order[pick] = feature_order[turn]
        feature_order[turn] = feature

        values = train_columns[feature]
        rows = sorted_rows[feature, start:end]
        if values[rows[0]] == values[rows[-1]]:
            continue
        n_left = 0.0
        total_left = 0.0
        for i in range(len(rows) - 1):
            row = rows[i]
            n_left += weight[row]
            total_left += weighted_target[row]
            # The gain, n times the fall in squared error, is kept as a fraction: dividing at every row is slow.
            numerator = (total_left * n - total * n_left) ** 2
            denominator = n_left * (n - n_left)
            is_better = numerator > best_gain * denominator
            can_cut_here = values[row] != values[rows[i + 1]]
            if is_better & can_cut_here:
                best_gain = numerator / denominator * TIE_MARGIN
                best_feature = feature
                best_cut = start + i + 1
    return best_feature, best_cut


@njit(inline="always")
def _partition_queries(
    queries: np.ndarray, start: int, end: int, query_columns: np.ndarray, feature: int, threshold: float
) -> int:
    """Move a node's queries that go left to the front of its range, and return where the others start."""
    cut = start
    for i in range(start, end):
        query = queries[i]
        queries[i] = queries[cut]
        queries[cut] = query
        cut += query_columns[feature, query] <= threshold
    return cut


@njit(inline="always")
def _partition_rows(
    sorted_rows: np.ndarray,
    start: int,
    cut: int,
    end: int,
    split_feature: int,
    goes_left: np.ndarray,
    scratch: np.ndarray,
) -> None:
    """Move a node's rows that go left to the front of its range, for every feature, keeping both sides sorted."""
    for i in range(start, end):
        goes_left[sorted_rows[split_feature, i]] = i < cut
    for feature in range(len(sorted_rows)):
        if feature == split_feature:
            continue
        rows = sorted_rows[feature, start:end]
        left_count = np.uint64(0)  # unsigned, so that numba need not allow for a negative index
        right_count = np.uint64(0)
        for row in rows:
            # Each row is written to both sides, and only the side that it belongs to moves on.
            rows[left_count] = row
            scratch[right_count] = row
            left_count += goes_left[row]
            right_count += np.uint64(goes_left[row] == 0)
        for i in range(right_count):
            rows[left_count + i] = scratch[i]
