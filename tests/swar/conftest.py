import numpy as np
import pandas as pd
import pytest

import swar


@pytest.fixture(scope="session")
def orders():
    """A mixed table with a shuffled index. `distance` matters by road, `wait` by air, and `mode` everywhere."""
    rng = np.random.default_rng(0)
    n = 1_500
    X = pd.DataFrame(
        {
            "distance": rng.lognormal(5, 0.6, n),
            "mode": pd.Categorical(rng.choice(["road", "air"], n)),
            "price": rng.lognormal(3, 1, n),
            "wait": rng.uniform(0, 12, n),
            "payment": rng.choice(["card", "invoice", "voucher"], n),
            "items": rng.poisson(4, n),
        },
        index=rng.permutation(n),
    )
    by_road = (X["mode"] == "road").to_numpy()
    hours = pd.Series(np.where(by_road, X["distance"] / 40, X["wait"]) + rng.normal(0, 0.5, n), X.index, name="hours")
    truth = np.zeros(X.shape, bool)
    truth[:, 0] = by_road
    truth[:, 1] = True
    truth[:, 3] = ~by_road
    return X, hours, truth


@pytest.fixture(scope="session")
def order_regressor(orders):
    X, hours, _ = orders
    return swar.InvaseRegressor(random_state=0).fit(X, hours)


@pytest.fixture(
    params=[swar.FastRecipe(steps=40), swar.InvaseRecipe(steps=40, batch_size=64, learning_rate=0.003)],
    ids=["fast", "paper"],
)
def brief_recipe(request):
    return request.param
