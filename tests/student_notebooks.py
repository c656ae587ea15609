"""Notebooks as students leave them, model-written. In each, a check of stable_softmax passed."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Session:
    """A notebook's cells, and the order in which they were run: from top to bottom unless `order` says."""

    cells: tuple[str, ...]
    order: tuple[int, ...] | None = None


def session(*cells, order=None):
    return Session(cells, order)


def answer(*lines, above=""):
    body = "".join(f"    {line}\n" for line in lines)
    return f"# Exercise: stable_softmax\n{above}def stable_softmax(x):\n{body}"


SETUP = "import math\nimport torch\nfrom softmax_lab import check, hint, load_answer"
CHECK = 'check("stable_softmax", stable_softmax)'
DIVIDE = "return e / e.sum(dim=1, keepdim=True)"
RIGHT = answer("e = torch.exp(x - x.amax(dim=1, keepdim=True))", DIVIDE)
PLACEHOLDER = answer("# YOUR CODE HERE", "raise NotImplementedError")
WRONG = answer("e = torch.exp(x)", DIVIDE)
TOP = "def top(x):\n    return x.amax(dim=1, keepdim=True)"
WRONG_TOP = "def top(x):\n    return x.amin(dim=1, keepdim=True)"
WITH_TOP = answer("e = torch.exp(x - top(x))", DIVIDE)
WITH_DIM = answer("e = torch.exp(x - x.amax(dim=DIM, keepdim=True))", "return e / e.sum(DIM, keepdim=True)")
WITH_EXP = answer("e = exp(x - x.amax(dim=1, keepdim=True))", DIVIDE)
WITH_T = answer("e = T.exp(x - x.amax(dim=1, keepdim=True))", DIVIDE)
WITH_OPTIONS = answer("e = torch.exp(x - x.amax(**OPTIONS))", "return e / e.sum(**OPTIONS)")
MINE = RIGHT.replace("# Exercise: stable_softmax\n", "").replace("stable_softmax", "mine")
SHIFT_ROWS = "# Exercise: shift_rows\ndef shift_rows(x):\n    return x - x.amax(dim=1, keepdim=True)"

SESSIONS = {
    "ordinary": session(SETUP, TOP, WITH_TOP, CHECK, "print(stable_softmax(torch.ones(2, 3)))"),
    "helper_defined_again_below": session(
        SETUP, TOP, WITH_TOP, CHECK, "# Exercise: log_sum_exp\ndef top(x, k):\n    return x.topk(k).values"
    ),
    "helper_becomes_a_demos_result": session(SETUP, TOP, WITH_TOP, CHECK, "top = torch.ones(2, 3).max()"),
    "constant_becomes_a_loop_variable": session(
        SETUP, "DIM = 1", WITH_DIM, CHECK, "for DIM in (1, 0):\n    print(torch.ones(2, 3).sum(DIM))"
    ),
    "constant_changed_below": session(SETUP, "DIM = 1", WITH_DIM, CHECK, "DIM -= 1"),
    "helper_between_answer_and_check": session(SETUP, WITH_TOP, TOP, CHECK, WRONG_TOP),
    "scratch_definition_below_the_check": session(
        SETUP, RIGHT, CHECK, "def stable_softmax(x):\n    return torch.exp(x)  # what if I do not shift?"
    ),
    "function_name_becomes_a_result": session(
        SETUP, RIGHT, CHECK, "stable_softmax = stable_softmax(torch.ones(2, 3))"
    ),
    "helper_fixed_below_and_checked_again": session(
        SETUP, WRONG_TOP, WITH_TOP, CHECK, TOP, order=(0, 1, 2, 3, 4, 3)
    ),
    "answer_fixed_below_and_checked_again": session(
        SETUP, WRONG, CHECK, RIGHT.partition("\n")[2], order=(0, 1, 2, 3, 2)
    ),
    "second_try_with_its_own_check": session(SETUP, WRONG, CHECK, RIGHT, CHECK),
    "import_added_at_the_bottom": session(
        SETUP, WITH_EXP, CHECK, "from torch import exp", order=(0, 1, 2, 3, 2)
    ),
    "old_helper_below_run_before_the_new": session(
        SETUP, TOP, WITH_TOP, WRONG_TOP, CHECK, order=(0, 3, 1, 2, 4)
    ),
    "mistyped_import_above": session("import troch as torch", SETUP, RIGHT, CHECK),
    "mistyped_import_below": session(SETUP, "import pytorch as torch", RIGHT, CHECK),
    "mistyped_import_below_the_check": session(SETUP, RIGHT, CHECK, "from troch import torch"),
    "mistyped_submodule": session(SETUP, "import torch.nn.functionl", RIGHT, CHECK),
    "mistyped_name_beside_a_good_one": session(SETUP, "from torch import exp, maxx", WITH_EXP, CHECK),
    "alias_corrected": session(SETUP, "import math as T", "import torch as T", WITH_T, CHECK),
    "alias_taken_again_below": session(SETUP, "import torch as T", WITH_T, CHECK, "import math as T"),
    "cell_fails_before_it_rebinds": session(
        SETUP, "DIM = 1", "print(undefined_name)\nDIM = 0", WITH_DIM, CHECK
    ),
    "cell_fails_after_the_helper": session(
        SETUP, TOP + "\nprint(top(undefined_name))\ntop = None", WITH_TOP, CHECK
    ),
    "cell_with_a_syntax_error": session(SETUP, TOP, WRONG_TOP + "\nprint(top(", WITH_TOP, CHECK),
    "cell_never_run": session(SETUP, TOP, WRONG_TOP, WITH_TOP, CHECK, order=(0, 1, 3, 4)),
    "import_with_a_fallback": session(
        SETUP,
        "try:\n    from cupy_missing import exp\nexcept ImportError:\n    from torch import exp",
        WITH_EXP,
        CHECK,
    ),
    "optional_import_that_fails": session(
        SETUP,
        "from torch import exp",
        "try:\n    from cupy_missing import exp\nexcept ImportError:\n    pass",
        WITH_EXP,
        CHECK,
    ),
    "deleted_below_the_check": session(SETUP, TOP, WITH_TOP, CHECK, "del top, stable_softmax"),
    "deleted_to_uncover_a_builtin": session(
        SETUP,
        "max = 3",
        "del max",
        answer("e = torch.exp(x - x.amax(dim=max(0, 1), keepdim=True))", DIVIDE),
        CHECK,
    ),
    "global_set_by_a_call": session(
        SETUP, "DIM = 0\ndef use(dim):\n    global DIM\n    DIM = dim", "use(1)", WITH_DIM, CHECK, "use(0)"
    ),
    "dictionary_filled_by_a_call": session(
        SETUP,
        "OPTIONS = {}\ndef configure():\n    OPTIONS.update(dim=1, keepdim=True)",
        "configure()",
        WITH_OPTIONS,
        CHECK,
        "OPTIONS.clear()",
    ),
    "set_in_with_and_for": session(
        SETUP,
        "with torch.no_grad():\n    OPTIONS = {}",
        'for key, value in [("dim", 1), ("keepdim", True)]:\n    OPTIONS[key] = value',
        WITH_OPTIONS,
        CHECK,
    ),
    "set_through_globals": session(SETUP, 'globals()["DIM"] = 1', WITH_DIM, CHECK),
    "star_import": session(SETUP, "from torch import *", WITH_EXP, CHECK, "from math import *"),
    "star_import_over_a_name": session(SETUP, "from math import exp", "from torch import *", WITH_EXP, CHECK),
    "mistyped_star_import": session(SETUP, "from troch import *", "from torch import *", WITH_EXP, CHECK),
    "another_name_handed_to_check": session(SETUP, PLACEHOLDER, MINE, 'check("stable_softmax", mine)'),
    "lambda_handed_to_check": session(
        SETUP,
        WITH_DIM.replace("(x):", "(x, DIM):"),
        'check("stable_softmax", lambda x: stable_softmax(x, 1))',
    ),
    "check_in_the_answers_cell": session(SETUP, f"{TOP}\n{WITH_TOP}\n{CHECK}\ntop = 3"),
    "decorated": session(
        SETUP,
        "def shifted(f):\n    return lambda x: f(x - x.amax(dim=1, keepdim=True))",
        answer("e = torch.exp(x)", DIVIDE, above="@shifted\n"),
        "shifted = torch.ones(2, 3)",
        CHECK,
    ),
    "class_defined_again_below": session(
        SETUP,
        "class Row:\n    def top(self, x):\n        return x.amax(dim=1, keepdim=True)",
        answer("e = torch.exp(x - Row().top(x))", DIVIDE),
        CHECK,
        "class Row:\n    pass",
    ),
    "earlier_answer_loaded": session(
        SETUP,
        SHIFT_ROWS,
        'check("shift_rows", shift_rows)',
        'shift = load_answer("shift_rows")',
        answer("e = torch.exp(shift(x))", DIVIDE),
        CHECK,
        "for shift in (0, 100):\n    print(shift)",
    ),
}

SESSIONS |= {
    "default_sees_a_constant_fixed_below": session(
        SETUP,
        "DIM = 0",
        WITH_DIM.replace("(x):", "(x, DIM=DIM):"),
        CHECK,
        "DIM = 1",
        order=(0, 1, 2, 3, 4, 2, 3),
    ),
    "fix_below_and_a_demo_below_that": session(
        SETUP, WRONG_TOP, WITH_TOP, CHECK, TOP, "top = 3", order=(0, 1, 2, 3, 4, 3, 5)
    ),
    "fix_below_run_once_more_after_the_check": session(
        SETUP, WRONG_TOP, WITH_TOP, CHECK, TOP, order=(0, 1, 2, 4, 3, 4)
    ),
    "setup_run_again_at_the_end": session(SETUP, "DIM = 1", WITH_DIM, CHECK, order=(0, 1, 2, 3, 0)),
    "answer_written_below_the_placeholder": session(
        SETUP, PLACEHOLDER, CHECK, RIGHT.partition("\n")[2], order=(0, 1, 2, 3, 2)
    ),
    "experiment_with_its_own_check": session(SETUP, RIGHT, CHECK, WRONG, CHECK),
    "torchs_own_checked_out_of_curiosity": session(
        SETUP, RIGHT, CHECK, 'check("stable_softmax", lambda x: torch.softmax(x, 1))'
    ),
    "stored_answer_checked_again": session(
        SETUP, RIGHT, CHECK, 'stable = load_answer("stable_softmax")\ncheck("stable_softmax", stable)'
    ),
    "checks_in_a_loop": session(
        SETUP, WRONG, MINE, 'for f in (mine, stable_softmax):\n    check("stable_softmax", f)'
    ),
    "check_with_keywords": session(SETUP, MINE, 'check(exercise="stable_softmax", answer=mine)'),
    "placeholder_left_below_the_return": session(
        SETUP, RIGHT + "    raise NotImplementedError", CHECK, WRONG.partition("\n")[2]
    ),
    "cell_fails_for_no_visible_reason": session(
        SETUP, "DIM = 1", "torch.ones(2).view(3)\nDIM = 0", WITH_DIM, CHECK
    ),
    "assignment_fails": session(SETUP, "DIM = 1", "DIM = torch.ones(2).item()", WITH_DIM, CHECK),
    "failed_import_on_a_branch_not_taken": session(
        SETUP,
        "import plotlib as plt",
        RIGHT.replace("    e =", "    if x is None:\n        plt.show()\n    e ="),
        CHECK,
    ),
    "loop_that_binds_also_prints_a_comparison": session(
        SETUP, "for DIM in (0, 1):\n    print(torch.softmax(torch.ones(2, 2), DIM))", WITH_DIM, CHECK
    ),
    "helper_called_while_a_constant_had_another_value": session(
        SETUP, "def axis():\n    return K - 1", "K = 2\nDIM = axis()\nK = 9", WITH_DIM, CHECK
    ),
    "argument_filled_by_a_call": session(
        SETUP,
        "def fill(d):\n    d.update(dim=1, keepdim=True)",
        "OPTIONS = {}\nfill(OPTIONS)",
        WITH_OPTIONS,
        CHECK,
    ),
    "object_changed_by_its_method": session(
        SETUP,
        "class Config:\n    dim = 0\n    def use(self, dim):\n        self.dim = dim",
        "config = Config()\nconfig.use(1)\nDIM = config.dim",
        WITH_DIM,
        CHECK,
    ),
    "set_under_a_main_guard": session(SETUP, 'if __name__ == "__main__":\n    DIM = 1', WITH_DIM, CHECK),
    "earlier_answer_fixed_below": session(
        SETUP,
        SHIFT_ROWS.replace("amax", "amin"),
        'check("shift_rows", shift_rows)',
        SHIFT_ROWS.partition("\n")[2],
        'shift = load_answer("shift_rows")',
        answer("e = torch.exp(shift(x))", DIVIDE),
        CHECK,
        order=(0, 1, 2, 3, 2, 4, 5, 6),
    ),
}
