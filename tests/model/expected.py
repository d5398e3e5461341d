"""What the manual says that becomes of `Events`. Nothing here calls the product."""

import collections
import statistics

from tests.model.events import CUTS, WITHIN

ORDER = ["train", "eval", "test"]


def completed(case, row):
    """Returns a row with its joined and derived columns."""
    item = row["code"] and row["code"].lower()
    match = next((side for side in case.items if side["item"] == item), {})
    size, shop = match.get("size"), match.get("shop")
    valid = [
        side
        for side in case.prices
        if side["seller"] == shop and row["at"] is not None and side["since"] <= row["at"]
    ]
    price = max(valid, key=lambda side: side["since"])["price"] if valid else None
    cost = None if row["x"] in (None, "bad") or price is None else row["x"] * price
    return row | {
        "size": size,
        "shop": shop,
        "price": price,
        "cost": cost,
        "density": cost / size if cost is not None and size else None,
        "band": "" if cost is None else "low" if cost < 20 else f"{shop}-high",
        "y": row["stars"] and ("yes" if row["stars"] >= 4 else "no"),
    }


def fates(case, rows):
    """Returns the completed rows that get a split, and the count of each fate.

    A bad cell rejects a row before the filters see it, and a missing value or match after that.
    """
    config, kept, seen = case.config, [], set()
    counts = collections.Counter(read=len(rows))
    needs_time = "history" in config or "windows" in config or "column" in config["split"]
    for row in (completed(case, row) for row in rows):
        passes = (row["cost"] is not None and row["cost"] >= 0) or row["size"] == 2
        is_unmatched = row["shop"] is None and case.joins[0]["unmatched"] == "reject"
        if row["x"] == "bad":
            fate = "rejected"
        elif config["filters"] and not passes:
            fate = "filtered"
        elif is_unmatched or row["y"] is None or (needs_time and row["at"] is None):
            fate = "rejected"
        else:
            fate = "duplicates" if config["dedupe"] and row["id"] in seen else "written"
            seen.add(row["id"])
        counts[fate] += 1
        kept += [row] if fate == "written" else []
    return kept, counts


def split_by_cuts(row):
    return ["train", *(split for split, start in CUTS.items() if row["at"] >= start)][-1]


def series(rows):
    """Returns each user's rows in the order of time."""
    by_user = collections.defaultdict(list)
    for row in sorted(rows, key=lambda row: row["at"]):
        by_user[row["user"]].append(row)
    return by_user


def visible(row, rows, rule, split_of):
    """Returns the rows that a history may read, oldest first, before `last` shortens them."""
    key, place = rule["by"], ORDER.index(split_of[row["id"]])
    earlier = [
        other
        for other in rows
        if row[key] is not None
        and other[key] == row[key]
        and other["at"] < row["at"]
        and ("within" not in rule or row["at"] - other["at"] <= WITHIN)
        and ORDER.index(split_of[other["id"]]) <= place
    ]
    return sorted(earlier, key=lambda other: other["at"])


def history(row, earlier, rule):
    """Returns the list or the aggregate that a rule makes of some earlier rows."""
    column, aggregate = rule.get("of", "id"), rule.get("aggregate")
    if not aggregate:
        return [other[column] for other in earlier]
    present = [other for other in earlier if other[column] is not None]
    if aggregate == "count":
        return len(present)
    if not present:
        return None
    if aggregate == "time_since":
        return 60 * (row["at"] - present[-1]["at"])
    compute = {"sum": sum, "mean": statistics.fmean, "min": min, "max": max}[aggregate]
    return compute([other[column] for other in present])


def windows(rows, shape, split_of):
    """Yields the split, the past and the horizon of each window.

    In each split, the first window of a series starts as early as it can.
    """
    length, horizon = shape["length"], shape["horizon"]
    for steps in series(rows).values():
        for split in ORDER:
            starts = [
                start
                for start in range(length, len(steps) - horizon + 1)
                if all(split_of[row["id"]] == split for row in steps[start : start + horizon])
            ]
            for start in starts[:: shape["stride"]]:
                yield split, steps[start - length : start], steps[start : start + horizon]
