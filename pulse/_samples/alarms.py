"""A month of alarms from the masts of a mobile network, in which a few faults set off most of the rest."""

import numpy as np
import pandas as pd

ALARMS_TRUTH = """The simulation has two chains of alarms:
  - mains lost → on battery, and then, unless the generator starts, → battery low → radio off;
  - fan fault → too hot → radio off.
Calls drop when the radio is off. Doors open and people log in by day, but neither causes the other."""

N_MASTS = 50
N_DAYS = 30
FIRST_DAY = pd.Timestamp("2025-03-01")

_DAY_SECONDS = 86_400
_DELAY_SPREAD = 0.1  # as a share of the delay


def alarm_tables() -> dict[str, pd.DataFrame]:
    """The one table, by the path of its file."""
    rng = np.random.default_rng(0)

    def spontaneous(count: int, by_day: bool = False) -> pd.DataFrame:
        hour = rng.normal(13, 2.5, count) if by_day else rng.uniform(0, 24, count)
        second = rng.integers(N_DAYS, size=count) * _DAY_SECONDS + hour * 3_600
        return pd.DataFrame({"mast": rng.integers(N_MASTS, size=count), "second": second})

    def after(causes: pd.DataFrame, seconds: float, chance: float = 1.0) -> pd.DataFrame:
        effects = causes[rng.random(len(causes)) < chance]
        return effects.assign(second=effects["second"] + rng.normal(seconds, _DELAY_SPREAD * seconds, len(effects)))

    mains_lost = spontaneous(900)
    on_battery = after(mains_lost, 5, chance=0.8)
    generator_on = after(on_battery, 60, chance=0.6)
    battery_low = after(on_battery.drop(generator_on.index), 20 * 60, chance=0.9)
    fan_fault = spontaneous(600)
    too_hot = after(fan_fault, 10 * 60, chance=0.6)
    radio_off = pd.concat([after(battery_low, 5 * 60, chance=0.9), after(too_hot, 2 * 60, chance=0.4)])
    alarms = {
        "mains lost": mains_lost,
        "on battery": on_battery,
        "generator on": generator_on,
        "battery low": battery_low,
        "fan fault": fan_fault,
        "too hot": too_hot,
        "radio off": radio_off,
        "calls dropped": after(radio_off, 15, chance=0.9),
        "door open": spontaneous(2_000, by_day=True),
        "login": spontaneous(3_000, by_day=True),
    }
    log = pd.concat([events.assign(alarm=name) for name, events in alarms.items()]).sort_values("second")
    table = {
        "time": FIRST_DAY + pd.to_timedelta(log["second"].to_numpy(int), "s"),
        "mast": [f"M{number + 1:02}" for number in log["mast"]],
        "alarm": log["alarm"].to_numpy(),
    }
    return {"alarms.csv": pd.DataFrame(table)}
