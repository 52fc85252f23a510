"""Finding clusters of columns that can stand in for each other, and so hide their importance."""

import numpy as np

from permgl.data.association import Associations
from permgl.support.parallel.threads import single_blas
from permgl.tables import Table

STRONG = 0.7  # the least mean strength (such as Spearman's |ρ|) between two parts of a cluster
FALSE_ALARM = 0.01  # the chance of any link in a table of unrelated columns is below this
BLOCK = 512  # columns compared with all the others at a time
SLAB = 2048  # columns clustered at a time; clustering needs memory in their square


def related_groups(table: Table) -> list[tuple[int, ...]]:
    """Return the clusters of strongly associated columns, which can stand in for each other in a
    model. Each is a sorted tuple of two or more positions in the table, and no column is in two.
    """
    if len(table.names) < 2:
        return []
    if table.rows < 10_000 or not 8 < len(table.names) < 500:
        return _groups(table)
    # After these small products BLAS's threads would spin on, in the way of the trials'.
    with single_blas:
        return _groups(table)


def _groups(table: Table) -> list[tuple[int, ...]]:
    """Return the clusters of strongly associated columns, as sorted tuples of two or more positions
    in the table. At most `SLAB` columns are clustered at a time.
    """
    associations = Associations.of(table)
    linked = _linked(associations)
    groups = []
    for start in range(0, len(linked) - 1, SLAB):
        for cluster in _clusters(associations, linked[start : start + SLAB]):
            if len(cluster) > 1:
                groups.append(tuple(sorted(associations.columns[cluster].tolist())))
    return sorted(groups)


def _linked(associations: Associations) -> np.ndarray:
    """Return the indices in `associations.columns` of the columns strongly associated with some
    other column, ordered so that associated ones lie together.
    """
    count = len(associations.columns)
    first_partner = np.arange(count)
    linked = np.zeros(count, bool)
    for start in range(0, count, BLOCK):
        left = np.arange(start, min(start + BLOCK, count))
        right = np.arange(start, count)
        squares = associations.between(left, right)
        np.fill_diagonal(squares, 0)
        new_links = (squares >= STRONG**2) & ~(linked[left, None] & linked[right])
        i, j = np.divmod(np.flatnonzero(new_links), len(right))
        real = _beyond_chance(associations, left[i], right[j], squares[i, j])
        a = left[i[real]]
        b = right[j[real]]
        linked[a] = True
        linked[b] = True
        np.minimum.at(first_partner, b, a)
    columns = np.flatnonzero(linked)
    return columns[np.argsort(first_partner[columns], kind="stable")]


def _beyond_chance(
    associations: Associations, a: np.ndarray, b: np.ndarray, squares: np.ndarray
) -> np.ndarray:
    """Return a mask of the column pairs (`a[i]`, `b[i]`) whose squared association, `squares[i]`,
    is more than any pair in the table would reach by chance. `a` and `b` index
    `associations.columns`.

    The test statistic is that square times the information in the less informative column, so that
    two rare values do not link their columns by coinciding once. It is about half a χ² variable,
    and is compared with Laurent and Massart's bound on the tail of that.
    """
    shared = squares * np.minimum(associations.information[a], associations.information[b])
    freedom = associations.sizes[a] * associations.sizes[b] - 1
    surprise = np.log(len(associations.columns) ** 2 / 2 / FALSE_ALARM)
    return shared >= freedom / 2 + np.sqrt(freedom * surprise) + surprise


def _clusters(associations: Associations, members: np.ndarray) -> list[np.ndarray]:
    """Split the column indices `members` into arrays of strongly associated columns, single ones
    included. It uses average linkage, which does not chain distant columns through neighbours.
    """
    from scipy.cluster.hierarchy import fcluster, linkage

    squares = associations.between(members, members)
    real = _beyond_chance(associations, members[:, None], members[None], squares)
    distances = 1 - np.sqrt(np.minimum(squares, 1)) * real
    tree = linkage(distances[~np.tri(len(members), dtype=bool)], "average")
    labels = fcluster(tree, 1 - STRONG, "distance")
    return [members[labels == label] for label in np.unique(labels)]
