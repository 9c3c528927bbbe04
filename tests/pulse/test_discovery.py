"""Algorithm 1 with a user's own expansion and objective."""

import pytest

import pulse
from tests.pulse.logs import alarm_log, found


class SinglesOfA:
    def expand(self, kept, basis):
        yield (), [condition for condition in basis if condition.channel == "a"]


@pytest.mark.parametrize("l1", ["significant", 0.005])
def test_a_users_expansion_bounds_the_search(l1):
    model = pulse.CRF("y", 3, l1=l1, expansion=SinglesOfA()).fit(pulse.History(alarm_log()))
    assert found(model) == {frozenset({("a", 3, 2)})}


def test_the_crf_objective_gives_the_crfs_weights():
    history = pulse.History(alarm_log())
    seen = []
    weights, rounds = pulse.discover(
        history, pulse.Gradual(3), pulse.CRFObjective("y", 3, l1=0.002), on_round=seen.append
    )
    model = pulse.CRF("y", 3, l1=0.002, expansion=pulse.Gradual(3)).fit(history)
    assert weights == {pulse.Feature(rule.conditions, rule.outcome): rule.weight for rule in model.features_}
    assert seen == rounds == model.rounds_


@pytest.mark.parametrize("condition", [("y", 0, 1), ("a", 4, 1), ("a", -1, 1), ("a", 1, 99), ("nope", 1, 1)])
def test_a_condition_outside_the_basis_is_refused(condition):
    class Outside:
        def expand(self, kept, basis):
            yield (), [pulse.Condition(*condition)]

    with pytest.raises(ValueError, match="not in the basis"):
        pulse.CRF("y", 3, expansion=Outside()).fit(pulse.History(alarm_log(100)))


@pytest.mark.parametrize(
    ("condition", "reason"), [(("y", 0, 1), "known at lag 0"), (("y", 1, 1), "its channel is excluded")]
)
def test_a_refused_condition_is_given_its_own_reason(condition, reason):
    class Outside:
        def expand(self, kept, basis):
            yield (), [pulse.Condition(*condition)]

    with pytest.raises(ValueError, match=reason):
        pulse.CRF("y", 3, exclude="y", expansion=Outside()).fit(pulse.History(alarm_log(100)))


def test_the_basis_lists_and_filters_conditions():
    basis = pulse.Basis(pulse.History({"a": [1, 2, 1], "b": ["x", None, "x"]}), horizon=2, given="b")
    assert list(basis.where(lags=[0, 1])) == [("b", 0, "x"), ("a", 1, 1), ("a", 1, 2), ("b", 1, "x")]
    assert list(basis.where(channels="b").where(lags=[2])) == [("b", 2, "x")]
    assert basis.evaluate([[("a", 1, 1)], [], [("a", 1, 2), ("b", 0, "x")]]).toarray().T.tolist() == [
        [0, 1, 0],
        [1, 1, 1],
        [0, 0, 1],
    ]


def test_wrong_parts_are_named():
    history = pulse.History({"y": [0, 1]})
    with pytest.raises(TypeError, match="expansion must be"):
        pulse.discover(history, pulse.AllLags, pulse.CRFObjective("y", 1))
    with pytest.raises(TypeError, match="objective needs"):
        pulse.discover(history, pulse.AllLags(), pulse.CRF("y", 1))
