"""Random choices that can be simplified one by one.

Every choice has a path, and its value depends only on the seed and that path. So forcing one choice, or a whole branch
of them, leaves the rest of a case as it was. Zero is always the simplest outcome.
"""

import hashlib


class Dice:
    def __init__(self, seed, forced=None, path=(), log=None):
        """`forced` maps the path of a choice to its value, or the path of a branch to 0."""
        self.seed, self.forced, self.path = seed, forced or {}, path
        self.log = {} if log is None else log
        self.count = 0

    def __truediv__(self, name):
        """The branch of that name."""
        return Dice(self.seed, self.forced, (*self.path, str(name)), self.log)

    def below(self, limit):
        path = (*self.path, self.count)
        self.count += 1
        if any(self.forced.get(path[:length]) == 0 for length in range(len(path))):
            return 0
        digest = hashlib.blake2b(repr((self.seed, path)).encode(), digest_size=8).digest()
        self.log[path] = self.forced.get(path, int.from_bytes(digest, "little")) % limit
        return self.log[path]

    def between(self, least, most):
        return least + self.below(most - least + 1)

    def chance(self, share):
        return self.below(100) >= 100 - round(100 * share)

    def pick(self, choices):
        return choices[self.below(len(choices))]

    def shuffled(self, items):
        rest = list(items)
        return [rest.pop(self.below(len(rest))) for _ in range(len(rest))]

    def some(self, items):
        """At least one of them, if there are any, in order."""
        return [item for item in items if not self.chance(0.35)] or list(items[-1:])
