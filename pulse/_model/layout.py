"""Chooses what a search's lags count, and whether its shards are bits or events."""

from dataclasses import replace

from pulse._conditions.atoms import Atoms
from pulse._conditions.predicate import Alphabets
from pulse._data.scalars import ScalarSource
from pulse._data.source import Source
from pulse._data.timescale import Timescale
from pulse._execution.workers import Workers
from pulse._limits import MAX_HORIZON
from pulse._search.settings import Settings
from pulse._shards.encoded import domain_of, prefers_intervals, require_bits
from swar._io.names import as_names, listed


def atoms_for(
    source: Source, alphabets: Alphabets, settings: Settings, timescale: Timescale, workers: Workers
) -> Atoms:
    horizon = timescale.furthest_lag(settings.horizon)
    has_scalars = bool(as_names(settings.scalars))
    may_count_steps = not timescale.between_events and horizon <= MAX_HORIZON
    if may_count_steps and (has_scalars or not settings.is_rich):
        timescale = Timescale()
    timescale = replace(timescale, sees_own_step=settings.is_forecast)
    attributes = [name for name in source.schema.attributes if name in alphabets]
    if not has_scalars:
        needs_intervals = settings.is_rich or settings.is_forecast or bool(timescale.tick or attributes)
        on_intervals = needs_intervals or prefers_intervals(source)
        domain = domain_of(source, alphabets, horizon, settings.kinds, timescale, workers)
        return Atoms(domain, (), attributes, on_intervals)

    require_bits(source)
    if timescale.tick:
        raise ValueError(f"Scalars need a horizon of at most {MAX_HORIZON:,} steps. Give a step, or a longer one.")
    if attributes:
        raise ValueError(f"Scalars take no attributes. Leave out {listed(attributes)} with --exclude (exclude=).")
    scalars = [ScalarSource.learn(wanted, source, horizon) for wanted in as_names(settings.scalars)]
    if len({scalar.name for scalar in scalars}) < len(scalars):
        raise ValueError(f"Two scalars have one name: {[scalar.name for scalar in scalars]}.")
    kinds = [kind for kind in settings.kinds if not kind.NEEDS_INTERVALS]
    return Atoms(domain_of(source, alphabets, horizon, kinds), scalars)
