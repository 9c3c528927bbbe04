"""Which columns set a delivery's time? Distance matters by road, and the wait for a flight by air."""

import numpy as np
import pandas as pd

import swar

rng = np.random.default_rng(0)
n_rows = 4_000
orders = pd.DataFrame(
    {
        "mode": rng.choice(["road", "air"], n_rows),
        "distance": rng.lognormal(5, 0.6, n_rows),
        "hours to next flight": rng.uniform(0, 12, n_rows),
        "items": rng.poisson(4, n_rows),
        "price": rng.lognormal(3, 1, n_rows),
        "payment": rng.choice(["card", "invoice", "voucher"], n_rows),
    }
)
travel = np.where(orders["mode"] == "road", orders["distance"] / 40, 2 + orders["hours to next flight"])
hours = travel + 0.5 * orders["items"] + rng.normal(0, 0.5, n_rows)

selector = swar.InvaseRegressor(random_state=0).fit(orders, hours)
masks = pd.DataFrame(selector.select(orders), columns=orders.columns)

print("Selected anywhere:", ", ".join(selector.get_feature_names_out()))
print(masks.groupby(orders["mode"]).mean().round(2).to_string())
