import itertools
import math

from hypothesis import given
from hypothesis import strategies as st

from onnxlab.search.frontier import Frontier
from onnxlab.search.units import Unit, value_of


def units_of(values):
    return [Unit((str(i),), (str(i // 4),), value) for i, value in enumerate(values)]


def search(units, cost):
    trials = []

    def counted(low):
        trials.append(low)
        return cost(low)

    frontier = Frontier([units], counted)
    while frontier.refine():
        pass
    return frontier.choose(lambda low: counted(low) <= 1)[0], len(trials)


@given(
    st.lists(st.tuples(st.floats(0.01, 1), st.sampled_from([0, 0.02, 0.2, 0.45, 3, math.inf])), min_size=1, max_size=9)
)
def test_the_choice_fits_and_is_within_one_unit_of_the_best(items):
    units = units_of(value for value, _ in items)
    costs = {unit: cost for unit, (_, cost) in zip(units, items, strict=True)}

    def cost(low):
        return sum(costs[unit] for unit in low)

    subsets = (subset for size in range(len(units) + 1) for subset in itertools.combinations(units, size))
    best = max(value_of(subset) for subset in subsets if cost(subset) <= 1)
    chosen, _ = search(units, cost)
    assert cost(chosen) <= 1
    assert value_of(chosen) >= best - max(unit.value for unit in units)


def test_of_two_that_cost_the_same_the_light_one_is_kept():
    light, heavy, other = units = units_of([0.01, 0.9, 0.02])
    assert search(units, lambda low: 0.6 * len(low - {other}))[0] == {heavy, other}
    assert search(units, lambda low: math.inf if {light, heavy} <= low else 0)[0] == {heavy, other}


@given(st.sets(st.integers(0, 999), min_size=1, max_size=3))
def test_a_few_faults_among_a_thousand_take_few_trials(places):
    units = units_of([1e-3] * 1000)
    faults = {units[place] for place in places}
    chosen, trials = search(units, lambda low: math.inf if faults & low else 0)
    assert chosen == set(units) - faults
    assert trials <= 2 + 2 * math.ceil(math.log2(1000)) * len(faults)
