"""Makes up card payments, a day at a time.

Some terminals are in criminal hands for weeks, and a stolen card pays far more than its owner does.
"""

import csv
import datetime
import random
from pathlib import Path

START, TERMINALS, PAYMENTS_A_DAY = datetime.datetime(2024, 1, 1), 100, 600


def payments_of(day: int) -> list[tuple[list[object], datetime.datetime | None]]:
    """Returns each payment of a day, and when it is reported if it is fraud."""
    draw, payments = random.Random(day), []
    for number in range(PAYMENTS_A_DAY):
        card, terminal = draw.randrange(300 + 5 * day), draw.randrange(TERMINALS)
        is_stolen, is_bad_terminal = draw.random() < 0.015, (terminal + day // 25) % 25 == 0
        amount = (10 + card % 50) * draw.lognormvariate(0, 0.3) * (5 if is_stolen else 1)
        time = START + datetime.timedelta(days=day, seconds=draw.randrange(86_400))
        is_fraud = is_stolen or (is_bad_terminal and draw.random() < 0.7)
        reported = time + datetime.timedelta(days=draw.randint(2, 6)) if is_fraud else None
        row = [day * PAYMENTS_A_DAY + number, time, f"c{card}", f"t{terminal}", round(amount, 2)]
        payments.append((row, reported))
    return payments


def write_day(folder: Path, day: int) -> Path:
    """Writes a day's payments, and the chargebacks that are known at its end. Returns its file."""
    path, end = folder / f"days/{day:03}.csv", START + datetime.timedelta(days=day + 1)
    path.parent.mkdir(parents=True, exist_ok=True)
    with open(path, "w", newline="") as file:
        rows = [row for row, _ in payments_of(day)]
        csv.writer(file).writerows([["id", "time", "card", "terminal", "amount"], *rows])
    with open(folder / "chargebacks.csv", "w", newline="") as file:
        so_far = (payment for earlier in range(day + 1) for payment in payments_of(earlier))
        known = [[row[0], reported] for row, reported in so_far if reported and reported < end]
        csv.writer(file).writerows([["id", "reported"], *known])
    return path
