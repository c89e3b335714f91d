"""The order in which the rules are fitted, and how many problems each one sees."""

import logging
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any

from joblib import Parallel, delayed

from stratascan.core.threads import serial_libraries
from stratascan.datasets.problems import DOUBTFUL, FAINT, FLAT, KINDS, LAYERED, SCARCE, Mix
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
        trees, members = self.trees_and_members(merge)
        node, context = self.choosing_rules(trees + self.trees_for_choosing(merge))
        member = self._fit(members, (48, 32), 70_000, blur=0.05)
        confidence = self.confidence_rule(merge, node, context, member)
        return Rules(merge, node, context, member, confidence)

    def merge_rule(self) -> Rule:
        watch = examples.watch_merging
        rule = self._fit(self._teach(0, 200, watch, None), (96, 64), 3_000, blur=0.13)
        seen = self._teach(1, 1_200, watch, rule)
        rule = self._fit(seen, (96, 64), 12_000, blur=0.13)
        seen += self._teach(2, 6_500, watch, rule)
        return self._fit(seen, (96, 48), 45_000, blur=0.12, voters=2).as_stored()

    def trees_and_members(self, merge: Rule) -> tuple[list[GrownTree], list[Examples]]:
        """The first trees teach rough rules, under which the points of the others are settled."""
        trees = self._teach(3, 2_400, examples.grown_tree, merge)
        trees += self._teach(9, 900, examples.grown_tree, merge, kinds=SCARCE)
        rough = merge, *self.choosing_rules(trees, steps=(5_000, 9_000), voters=2)

        def settled(stage: int, problems: int, member: Rule | None, **mix: Any) -> list[Examples]:
            taught = self._teach(stage, problems, examples.tree_and_members, *rough, member, **mix)
            trees.extend(tree for tree, _ in taught)
            return [members for _, members in taught if members is not None]

        member = self._fit(settled(4, 150, None, weighted=0.1), (48, 32), 3_000, blur=0.08)
        seen = settled(5, 700, member, weighted=0.2)
        member = self._fit(seen, (48, 32), 12_000, blur=0.08)
        seen += settled(6, 11_000, member, weighted=0.04)
        return trees, seen + settled(10, 4_400, member, weighted=0.04, kinds=SCARCE)

    def trees_for_choosing(self, merge: Rule) -> list[GrownTree]:
        faint = self._teach(13, 3_000, examples.grown_tree, merge, kinds=FAINT)
        layered = self._teach(15, 3_000, examples.grown_tree, merge, kinds=LAYERED)
        # More of them would not fit in the hour.
        return faint + [tree._replace(weight=1.4 * tree.weight) for tree in layered]

    def choosing_rules(
        self, trees: list[GrownTree], steps: tuple[int, int] = (18_000, 42_000), voters: int = 4
    ) -> tuple[Rule, Rule]:
        seen = self._map(examples.node_examples, trees, None)
        node = self._fit(seen, (64, 32), steps[0], blur=0.26, voters=voters)
        seen = self._map(examples.node_examples, trees, node)
        return node, self._fit(seen, (64, 32), steps[1], blur=0.24, voters=voters)

    def confidence_rule(self, *earlier: Rule) -> Rule:
        teach = examples.confidence_examples
        earlier = tuple(rule.as_stored() for rule in earlier)
        rule = self._fit(self._teach(7, 300, teach, *earlier, None), (32, 16), 2_000, blur=0.1)
        seen = self._teach(8, 3_200, teach, *earlier, rule)
        seen += self._teach(11, 800, teach, *earlier, rule, kinds=SCARCE)
        seen += self._teach(12, 4_000, teach, *earlier, rule, kinds=DOUBTFUL)
        seen += self._teach(14, 800, teach, *earlier, rule, kinds=FLAT)
        return self._fit(seen, (32, 16), 10_000, blur=0.2, voters=4)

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
