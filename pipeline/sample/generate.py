"""Writes `customers.csv`, the packaged sample. No row describes a real person."""

from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 1200


def customers() -> pd.DataFrame:
    """Returns the table, in which churn depends on the plan, the age and the calls."""
    random = np.random.default_rng(0)
    plan = random.choice(["basic", "plus", "pro"], ROWS, p=[0.55, 0.3, 0.15])
    cities = ["Oslo", "Lagos", "São Paulo", "Kraków", "Osaka", "Lima"]
    age = random.normal(41, 13, ROWS).clip(18, 90).round()
    calls = random.poisson(1.5, ROWS)
    spend = random.lognormal(3 + (plan != "basic") * 0.6 + (plan == "pro") * 0.7, 0.5)
    risk = -1.6 + 0.7 * calls - 1.1 * (plan != "basic") - (age - 41) / 25
    return pd.DataFrame(
        {
            "customer_id": np.arange(1001, 1001 + ROWS),
            "age": pd.Series(age).mask(random.random(ROWS) < 0.04).astype("Int64"),
            "city": random.choice(cities, ROWS, p=[0.3, 0.25, 0.2, 0.12, 0.08, 0.05]),
            "plan": plan,
            "monthly_spend": spend.round(2),
            "support_calls": calls,
            "joined": np.datetime64("2022-01-01") + random.integers(0, 1095, ROWS),
            "churned": np.where(random.logistic(size=ROWS) < risk, "yes", "no"),
        }
    )


if __name__ == "__main__":
    customers().to_csv(Path(__file__).with_name("customers.csv"), index=False)
