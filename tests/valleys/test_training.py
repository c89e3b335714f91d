from dataclasses import fields

import numpy as np
import pytest

from stratascan.valleys.choosing.choice import choose
from stratascan.valleys.membership.outcome import outcome_features
from stratascan.valleys.membership.settling import settle
from stratascan.valleys.rules import SHIPPED, Rules, Table, chance, load_rules
from stratascan.valleys.training.perceptron import Examples, fit_rule, gradients
from stratascan.valleys.training.schedule import Schedule


def test_the_shipped_rules_are_small_and_read_the_features_that_the_code_gives(hierarchy, nodes):
    cloud, tree, forecast = hierarchy
    rules, chosen, seen = load_rules(), choose(tree, forecast), []

    def judge(table, *_):
        seen.append(table)
        return rules.member(cloud.summary, table)

    state = settle(cloud, tree, forecast, chosen, judge)
    tables = {
        "merge": tree.seams,
        "node": nodes.features(chosen),
        "context": nodes.context(forecast, chosen)(chosen),
        "member": seen[0],
        "confidence": outcome_features(*hierarchy, chosen, state, state.labels, 0)[0],
    }
    for name, table in tables.items():
        assert list(getattr(rules, name).names) == [*cloud.summary, *table.names], "Run make train."
        assert np.isfinite(table.values).all()
    assert SHIPPED.stat().st_size < 1_000_000


def test_gradients_equal_finite_differences():
    random = np.random.default_rng(0)
    layers = [
        (random.normal(size=shape), random.normal(size=shape[1])) for shape in [(3, 4), (4, 2)]
    ]
    inputs, targets = random.normal(size=(9, 3)), random.random((9, 2))

    def loss():
        logits = np.maximum(inputs @ layers[0][0] + layers[0][1], 0) @ layers[1][0] + layers[1][1]
        return (np.logaddexp(0, logits) - targets * logits).sum() / len(inputs)

    slopes = gradients(layers, inputs, targets)
    for values, slope in zip([v for layer in layers for v in layer], slopes, strict=True):
        for place in np.ndindex(values.shape):
            before = loss()
            values[place] += 1e-7
            assert (loss() - before) / 1e-7 == pytest.approx(slope[place], abs=1e-4)


def test_a_rule_learns_chances_from_both_kinds_of_feature():
    random = np.random.default_rng(0)

    def truth(whole, x):
        return chance(3 * np.abs(x - 20) - 3 + whole)

    parts = []
    for whole in random.uniform(-2, 2, 200):
        x = random.uniform(18, 22, 100)
        outcomes = random.random(100) < truth(whole, x)
        parts.append(Examples.of({"whole": whole}, Table.of({"x": x}), outcomes[:, None], 1))
    rule, x = fit_rule(parts, (16, 8), 1500, seed=0, blur=0.01), np.linspace(18.2, 21.8, 19)
    np.testing.assert_allclose(
        chance(rule({"whole": 1}, Table.of({"x": x}))[0]), truth(1, x), atol=0.08
    )


def test_a_seed_fixes_the_rules_and_they_survive_saving(tmp_path):
    first, again = (Schedule(seed=3, effort=0.001, jobs=1).rules() for _ in range(2))
    first.save(tmp_path / "rules.npz")
    loaded = load_rules(tmp_path / "rules.npz")
    for field in fields(Rules):
        weights = [getattr(rules, field.name).layers[0][0] for rules in (first, again, loaded)]
        np.testing.assert_array_equal(weights[0], weights[1])
        np.testing.assert_allclose(weights[0], weights[2], rtol=1e-3, atol=1e-6)
    np.testing.assert_array_equal(first.merge.layers[0][0], loaded.merge.layers[0][0])
