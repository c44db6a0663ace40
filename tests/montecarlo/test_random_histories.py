"""After any edits, growth, shards and merges, a study gives the numbers of a fresh run, or is refused."""

from dataclasses import dataclass, replace

import jax.numpy as jnp
import numpy as np
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose

import jaxsem
from tests.trivial import draw, draws, files_in, host_draw, merge, monte_carlo, realization_of

pytestmark = pytest.mark.usefixtures("no_plots")
# Each axis grows along its values.
AXES = {"x": [0.0, 0.3, None, 2.0], "size": [1, 2, 3]}
VISIBLE_EDITS = ["everywhere", "at_x", "at_size", "tiny"]


@dataclass(frozen=True)
class Code:
    """A trial, with a factor for each part that an edit can change."""

    is_traced: bool
    everywhere: float = 1.0
    at_x: float = 1.0
    at_size: float = 1.0
    tiny: float = 1.0
    later: float = 1.0

    def outputs(self, xp, drawn, realization, x, size):
        x = 7.0 if x is None else x
        y = self.everywhere * drawn * size * (self.at_size if size == 2 else 1.0)
        y = y + x * self.at_x + xp.where(realization >= 4, self.later, 0.0)
        return {"y": y, "tiny": 1e-12 * self.tiny * drawn}

    def __call__(self, key, x, size):
        if self.is_traced:
            return self.outputs(jnp, draw(key), realization_of(key), x, size)
        return self.outputs(np, host_draw(key), int(realization_of(key)), x, size)


class History:
    """A study in a folder. `code`, `grid` and `realizations` are what the next run asks for."""

    def __init__(self, root, is_traced, summary_only):
        self.root = root
        self.summary_only = summary_only
        self.code = Code(is_traced)
        self.grid = {"x": AXES["x"][:1], "size": AXES["size"][:1]}
        self.realizations = 5
        self.parts = 0
        self.folder = self.new_folder()
        self.folder_code = self.code
        self.resume()

    def new_folder(self):
        self.parts += 1
        return self.root / str(self.parts)

    def run(self, out, grid=None, **options):
        options |= {"realizations": self.realizations, "summary_only": self.summary_only}
        return monte_carlo(self.code, grid or self.grid, traced=self.code.is_traced, out=out, **options)

    def attempt(self, study, may_be_refused):
        """Return whether the study ran. If so, it must hold the numbers of the present code."""
        before = files_in(self.root)
        try:
            result = study()
        except jaxsem.JaxsemError:
            if not may_be_refused:
                raise
            assert files_in(self.root) == before
            return False
        self.assert_fresh(result)
        return True

    def assert_fresh(self, result):
        numbers = np.arange(self.realizations)
        assert {axis: result.sizes[axis] for axis in AXES} == {axis: len(self.grid[axis]) for axis in AXES}
        for row, x in enumerate(self.grid["x"]):
            for column, size in enumerate(self.grid["size"]):
                point = result.isel(x=row, size=column)
                for name, values in self.code.outputs(np, draws(len(numbers)), numbers, x, size).items():
                    if self.summary_only:
                        assert_allclose(point[f"{name}_mean"], values.mean(), 1e-5)
                        assert point[f"{name}_count"] == len(numbers)
                    else:
                        assert_allclose(point[name], values, 1e-5)

    def resume(self, force=False):
        is_edited = self.code != self.folder_code
        if self.attempt(lambda: self.run(self.folder, force=force), is_edited and not force):
            self.folder_code = self.code

    def edit(self, part):
        if part:
            self.code = replace(self.code, **{part: 1.5 * getattr(self.code, part)})

    def grow(self, what):
        if what == "realizations":
            self.realizations += 2
        elif what == "round-off":
            self.grid["x"] = [0.1 * 3 if x == 0.3 else x for x in self.grid["x"]]
        else:
            values = self.grid[what]
            self.grid[what] = values + AXES[what][len(values) : len(values) + 1]

    def merge_halves(self, halves, edit, gives_trial, needs_trial):
        """Run two halves with an edit between them, and go on in their merged folder if there is one."""
        folders = [self.new_folder(), self.new_folder()]
        self.run(folders[0], **halves[0])
        self.edit(edit)
        self.run(folders[1], **halves[1])
        whole = self.new_folder()
        trial_option = {"trial": self.code} if gives_trial else {}
        is_provable = gives_trial or not needs_trial
        if self.attempt(lambda: merge(folders, out=whole, **trial_option), bool(edit) or not is_provable):
            self.folder = whole
            self.folder_code = self.code

    def step(self, action, growth, edit, gives_trial):
        self.grow(growth)
        values = self.grid.get(action, [])
        if action == "shards":
            self.merge_halves([{"shard": "0/2"}, {"shard": "1/2"}], edit, gives_trial, needs_trial=False)
        elif len(values) > 1:
            halves = [{"grid": self.grid | {action: half}} for half in (values[:-1], values[-1:])]
            are_traced = self.code.is_traced and isinstance(values[-1], float)
            self.merge_halves(halves, edit, gives_trial, needs_trial=not are_traced)
        else:
            self.edit(edit)
            self.resume(force=action == "force")


def steps(is_traced):
    # Replay sees only a point's first trials.
    edits = [*VISIBLE_EDITS, "later"] if is_traced else VISIBLE_EDITS
    step = st.tuples(
        st.sampled_from(["resume", "shards", "x", "force", "size"]),
        st.sampled_from(["x", "size", "realizations", "round-off"]),
        st.none() | st.sampled_from(edits),
        st.booleans(),
    )
    return st.lists(step, min_size=3, max_size=5)


def live_through(data, root, is_traced):
    history = History(root, is_traced, summary_only=data.draw(st.booleans()))
    for step in data.draw(steps(is_traced)):
        history.step(*step)
    history.resume()


@settings(max_examples=3)
@given(data=st.data())
def test_a_few_histories_on_the_host(data, tmp_path_factory):
    live_through(data, tmp_path_factory.mktemp("history"), is_traced=False)


@pytest.mark.slow
@pytest.mark.parametrize("is_traced", [False, True])
@settings(max_examples=30)
@given(data=st.data())
def test_many_histories(is_traced, data, tmp_path_factory):
    live_through(data, tmp_path_factory.mktemp("history"), is_traced)
