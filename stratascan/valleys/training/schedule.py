"""The order in which the rules are fitted, and how many problems each one sees."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from stratascan.core.threads import serial_libraries
from stratascan.datasets.problems import DOUBTFUL, KINDS, SCARCE, Mix
from stratascan.valleys.rules import Rule, Rules
from stratascan.valleys.training import examples
from stratascan.valleys.training.examples import GrownTree, Lesson
from stratascan.valleys.training.perceptron import Examples, fit_rule

_LOG = logging.getLogger("stratascan")


@dataclass(frozen=True)
class Schedule:
    """``effort`` scales the problems and the steps. The result does not depend on ``jobs``."""

    seed: int = 1
    effort: float = 1.0
    jobs: int = -1

    def rules(self) -> Rules:
        merge = self.merge_rule()
        node, context = self.choosing_rules(self.trees(merge))
        member = self.member_rule(merge, node, context)
        confidence = self.confidence_rule(merge, node, context, member)
        return Rules(merge, node, context, member, confidence)

    def merge_rule(self) -> Rule:
        watch = examples.watch_merging
        rule = self._fit(self._teach(0, 200, watch, None), (96, 64), 3_000, blur=0.13)
        seen = self._teach(1, 1_200, watch, rule)
        rule = self._fit(seen, (96, 64), 12_000, blur=0.13)
        seen += self._teach(2, 6_500, watch, rule)
        return self._fit(seen, (96, 48), 45_000, blur=0.12, voters=2).as_stored()

    def trees(self, merge: Rule) -> list[GrownTree]:
        usual = self._teach(3, 15_000, examples.grown_tree, merge)
        return usual + self._teach(9, 5_500, examples.grown_tree, merge, kinds=SCARCE)

    def choosing_rules(self, trees: list[GrownTree]) -> tuple[Rule, Rule]:
        seen = self._map(examples.node_examples, trees, None)
        node = self._fit(seen, (64, 32), 16_000, blur=0.26, voters=4)
        seen = self._map(examples.node_examples, trees, node)
        return node, self._fit(seen, (64, 32), 36_000, blur=0.24, voters=4)

    def member_rule(self, *earlier: Rule) -> Rule:
        # It sees few problems, and too few of those would have weights by chance.
        teach, lessons = examples.member_examples, partial(self._teach, weighted=0.1)
        rule = self._fit(lessons(4, 100, teach, *earlier, None), (48, 32), 3_000, blur=0.08)
        seen = lessons(5, 300, teach, *earlier, rule)
        rule = self._fit(seen, (48, 32), 12_000, blur=0.08)
        seen += lessons(6, 3_400, teach, *earlier, rule)
        seen += lessons(10, 900, teach, *earlier, rule, kinds=SCARCE)
        return self._fit(seen, (48, 32), 40_000, blur=0.05)

    def confidence_rule(self, *earlier: Rule) -> Rule:
        teach = examples.confidence_examples
        earlier = tuple(rule.as_stored() for rule in earlier)
        rule = self._fit(self._teach(7, 300, teach, *earlier, None), (32, 16), 2_000, blur=0.1)
        seen = self._teach(8, 3_600, teach, *earlier, rule)
        seen += self._teach(11, 800, teach, *earlier, rule, kinds=SCARCE)
        seen += self._teach(12, 4_000, teach, *earlier, rule, kinds=DOUBTFUL)
        return self._fit(seen, (32, 16), 10_000, blur=0.1, voters=4)

    def _teach(
        self,
        stage: int,
        problems: int,
        collect: Callable,
        *rules: Rule | None,
        weighted: float = 0,
        kinds: Mix = KINDS,
    ) -> list:
        seeds = [[self.seed, stage, number] for number in range(self._scaled(problems))]
        _LOG.info("%s from %d problems", collect.__name__, len(seeds))
        return self._map(partial(_from_lesson, collect, weighted, kinds), seeds, *rules)

    def _map(self, work: Callable, items: list, *rules: Rule | None) -> list:
        batches = (items[start : start + 25] for start in range(0, len(items), 25))
        done = Parallel(self.jobs, max_nbytes=None)(delayed(_each)(work, b, rules) for b in batches)
        return [result for batch in done for result in batch if result is not None]

    def _fit(
        self,
        seen: list[Examples],
        widths: tuple[int, int],
        steps: int,
        blur: float,
        voters: int = 1,
    ) -> Rule:
        _LOG.info("Fitting a rule to %d features", len(seen[0].names))
        with serial_libraries():
            return fit_rule(seen, widths, self._scaled(steps), self.seed, blur, voters)

    def _scaled(self, count: int) -> int:
        return max(8, round(count * self.effort))


def _each(work: Callable, items: list, rules: tuple) -> list:
    with serial_libraries():
        return [work(item, *rules) for item in items]


def _from_lesson(
    collect: Callable, weighted: float, kinds: Mix, seed: list[int], *rules: Rule | None
) -> Any:
    lesson = Lesson.draw(seed, weighted, kinds)
    return lesson and collect(lesson, *rules)
