# %% [markdown]
# # 01 · The naive softmax
#
# > *Once upon a time, a baker lived in New …*
#
# You probably thought "York", but "Orleans" is possible too. A language model also prefers some words. It
# gives raw **scores**, one for each word that it knows. To pick a word it needs **weights**: numbers that are
# never negative and add up to 1, so that they can be used as probabilities.
#
# **This lesson's question:** how do scores become weights, row by row?

# %% setup=true
import math

import torch

from softmax_lab import check, hint, load_answer, solution
from softmax_lab.lessons.naive_softmax import bars, exp_curve, gpt2_logits, matrices

# %% [markdown]
# ## Real scores
#
# These scores come from [GPT-2](https://huggingface.co/openai-community/gpt2), a language model by OpenAI. It
# reads and writes **tokens**, which are words or pieces of words. Its scores are called **logits**. Here are
# its five highest scores for our sentence.

# %%
gpt2 = gpt2_logits()
words, columns = gpt2.top(row=0, count=5)
scores = gpt2.logits[0, columns]  # from sentence 0, the scores of just those five

print(gpt2.contexts[0], "…")
for word, score in zip(words, scores, strict=True):
    print(f"  {word:10} {score:.1f}")

# %% [markdown]
# Higher is better, so "York" wins. But by how much? All five scores are negative, and they look nearly the
# same.

# %% [markdown]
# ### A first try: divide by the total
#
# In lesson 00 you turned votes into shares by dividing by their total.
#
# **Predict:** if we do that to these scores, which word gets the largest share?

# %%
bars(words, {"score": scores, "score ÷ total": scores / scores.sum()})

# %% [markdown]
# The shares add up to 1, but the top word gets the **smallest** share. Dividing by a negative total reversed
# the order. With mixed signs it is worse: scores of 1 and −1 have a total of 0.
#
# Shares only make sense for positive numbers. So before dividing, we need a step that makes every score
# positive and keeps the order.

# %% [markdown]
# ## The idea: exponentiate first
#
# The function $e^x$, also written $\exp(x)$, does just that. Here $e$ is a constant, about 2.718. Python's
# `math.exp` takes a single number; `torch.exp` takes a whole tensor.

# %%
exp_curve()

# %% [markdown]
# It is always above zero and always increasing. The whole course uses one more property: **adding to the
# input multiplies the output**.
#
# $$e^{a + b} = e^a \cdot e^b$$
#
# A score that is 1 higher gets $e$ times the weight, whether the two scores are 2 and 1, or −53 and −54.

# %% [markdown]
# ### Softmax
#
# Take $M$ scores, $x_1, x_2, \dots, x_M$. Exponentiate each, then divide by the total. The weight of score
# number $j$ is
#
# $$\mathrm{softmax}(x)_j = \frac{e^{x_j}}{e^{x_1} + e^{x_2} + \dots + e^{x_M}}
# = \frac{e^{x_j}}{\sum_k e^{x_k}}$$
#
# The sign $\sum_k$ means "add this up over every $k$". Here are the two steps on three small scores, in plain
# Python.

# %%
small = [2.0, 1.0, -1.0]
exponentials = [math.exp(score) for score in small]
weights = [value / sum(exponentials) for value in exponentials]

bars(["first", "second", "third"], {"score": small, "1. exponentiate": exponentials, "2. ÷ total": weights})

# %% [markdown]
# ### Exercise: softmax of one row
#
# `x` is a tensor that holds one row of scores. Return their weights as a tensor, with no Python loop, and
# without PyTorch's own `torch.softmax`. *Two lines.*


# %% exercise="softmax_one_row"
def softmax_one_row(x):
    """Weights for one row of scores: exp(x[j]) / sum over k of exp(x[k])."""
    ### BEGIN SOLUTION
    exponentials = torch.exp(x)
    return exponentials / exponentials.sum()
    ### END SOLUTION


# %% check="softmax_one_row"
check("softmax_one_row", softmax_one_row)

# %% [markdown]
# ### Back to the baker
#
# **Predict:** "York" scored about 2 more than "Orleans". How many times more weight will it get?

# %%
weigh_row = load_answer("softmax_one_row")
words, columns = gpt2.top(row=0, count=5)
scores = gpt2.logits[0, columns]
weights = weigh_row(scores)

gap = scores[0] - scores[1]
print(f"gap {gap:.2f};  exp(gap) = {gap.exp():.2f};  ratio of the weights = {weights[0] / weights[1]:.2f}")
bars(words, {"score": scores, "weight among these five": weights})

# %% [markdown]
# The scores looked similar, but the weights are far apart. Only the **gaps** between scores matter.

# %% [markdown]
# ## Many rows at once
#
# A model makes many predictions at once, so scores come as a **matrix**: a tensor arranged as a table. Each
# row is a separate question, and each column is a possible answer. `x[i]` is row `i`, and `x[i, j]` is that
# row's score in column `j`.
#
# In this course a matrix has **N rows** and **M columns**. The pair `(N, M)` is its **shape**.

# %%
N, M = gpt2.logits.shape
print(f"N = {N} places in the story, M = {M:,} tokens to choose from")
for row, ending in enumerate(gpt2.endings()):
    print(f"  row {row}: {ending} ___")

# %% [markdown]
# Every row must add up to 1 **on its own**. For that we need two more torch features: reductions and
# broadcasting.

# %% [markdown]
# ### Reductions
#
# A **reduction**, such as a sum or a maximum, combines many numbers into one. Each entry of a shape is a
# **dimension**: in `(N, M)`, dimension 0 is the N and dimension 1 is the M. The argument `dim` names the one
# that is *removed*.
#
# **Predict:** this matrix has shape `(2, 3)`. Which of `dim=0` and `dim=1` gives two totals, one for each
# row?

# %%
x = torch.tensor([[1.0, 1.0, 2.0], [2.0, 3.0, 5.0]])

print("x.sum()       ", x.sum())
print("x.sum(dim=0)  ", x.sum(dim=0))
print("x.sum(dim=1)  ", x.sum(dim=1))
matrices({"x": x})

# %% [markdown]
# ### Broadcasting, and a mistake
#
# `dim=1` gave the row totals. Let us add a third row, and divide by them.
#
# When two shapes differ, torch repeats the smaller tensor until they match. This is **broadcasting**. The
# pale cells below are the repeats. Each colour marks one row's numbers.

# %%
x = torch.tensor([[1.0, 1.0, 2.0], [2.0, 3.0, 5.0], [4.0, 6.0, 10.0]])
totals = x.sum(dim=1)

print("The rows add up to", (x / totals).sum(dim=1))
matrices({"x": x, "totals": totals, "wrong": x / totals}, between="÷=")

# %% [markdown]
# No error, but a wrong answer! The shape of `totals`, `(3,)`, has only one dimension. Torch broadcasts such a
# tensor as a *row*, so the first *column* was divided by the first *row's* total. If the matrix is not
# square, you usually get an error, which is easier to notice.

# %% [markdown]
# ### Make the totals a column
#
# We want the totals as a **column**, of shape `(N, 1)`. Then each total is repeated along its own row.

# %%
column = torch.tensor([[4.0], [10.0], [20.0]])

print("The rows add up to", (x / column).sum(dim=1))
matrices({"x": x, "column": column, "right": x / column}, between="÷=")

# %% [markdown]
# We typed that column, but torch can make it. Give a reduction over a `dim` the option `keepdim=True`, and it
# keeps that dimension, with size 1.

# %% [markdown]
# ### Exercise: row totals, as a column
#
# `x` has shape `(N, M)`. Return the total of each row, with shape `(N, 1)`. *One line.*


# %% exercise="row_sums"
def row_sums(x):
    """The total of each row of an (N, M) tensor, as an (N, 1) column."""
    ### BEGIN SOLUTION
    return x.sum(dim=1, keepdim=True)
    ### END SOLUTION


# %% check="row_sums"
check("row_sums", row_sums)

# %% [markdown]
# ### Exercise: softmax of every row
#
# Now use both ideas. `x` has shape `(N, M)`; return the same shape, with each row turned into weights. Follow
# the formula just as it is written, without calling `torch.softmax` or `torch.logsumexp`. *Two lines.*


# %% exercise="naive_softmax"
def naive_softmax(x):
    """Row-wise softmax: exp(x[i, j]) / sum over k of exp(x[i, k])."""
    ### BEGIN SOLUTION
    exponentials = torch.exp(x)
    return exponentials / exponentials.sum(dim=1, keepdim=True)
    ### END SOLUTION


# %% check="naive_softmax"
check("naive_softmax", naive_softmax)

# %% [markdown]
# ## Why "soft" max?
#
# A *hard* maximum gives all the weight to the top score. Softmax gives it most, and leaves some for the
# others.
#
# You control how much. Divide the scores by a positive number $t$, the **temperature**, before the softmax.
# This is the temperature setting that you may have seen in a chatbot.
#
# $$\mathrm{softmax}(x / t)$$
#
# **Predict:** dividing by a large $t$ shrinks every gap. Does the top weight rise or fall?

# %% [markdown]
# ### Exercise: temperature
#
# `x` has shape `(N, M)`, and `temperature` is a positive Python number. Return each row's softmax at that
# temperature. *Two lines.*


# %% exercise="softmax_with_temperature"
def softmax_with_temperature(x, temperature):
    """Row-wise softmax of x / temperature."""
    ### BEGIN SOLUTION
    exponentials = torch.exp(x / temperature)
    return exponentials / exponentials.sum(dim=1, keepdim=True)
    ### END SOLUTION


# %% check="softmax_with_temperature"
check("softmax_with_temperature", softmax_with_temperature)

# %% [markdown]
# ### Low and high temperature
#
# We show the top tokens after "on Monday, Tuesday", at three temperatures. Punctuation marks are tokens too.

# %%
weigh_at = load_answer("softmax_with_temperature")
words, columns = gpt2.top(row=7, count=5)
one_row = gpt2.logits[7:8, columns]  # 7:8 keeps it a matrix, of shape (1, 5)

bars(words, {f"temperature {t}": weigh_at(one_row, t)[0] for t in (0.2, 1, 5)}, limit=1)

# %% [markdown]
# A low $t$ is nearly a hard maximum: the top token is always picked. A high $t$ makes the weights more equal,
# so any may win. The order never changes.

# %% [markdown]
# ## Measure it
#
# A computer rounds every result. Torch usually keeps about 7 digits, and `.double()` raises that to about 16.
# Our **reference** in this course is PyTorch's own softmax, run with those extra digits.
#
# Weights can be tiny, so we measure each error **relative** to the right value. An error of 0.0001 sounds
# small, but it is large if the weight should be 0.00001.

# %%
softmax = load_answer("naive_softmax")

torch.manual_seed(0)
made_up = torch.randn(16, 512)  # random scores, mostly between -3 and 3
expected = torch.softmax(made_up.double(), dim=1)
relative_error = (softmax(made_up) - expected).abs() / expected

print(f"largest relative error in {made_up.numel():,} weights: {relative_error.max():.1e}")

# %% [markdown]
# Python writes $10^{-7}$ as `1e-07`: one part in ten million. That is about the limit of 7 digits, so an
# error a few times that size is only rounding.

# %% [markdown]
# ### Now on full rows
#
# The formula is right, the checks pass, and it agrees with PyTorch. So far we have given it only five of
# GPT-2's scores at a time. Here it is again in two lines, on all the scores of every row.
#
# **Predict:** what will each row add up to?

# %%
exponentials = torch.exp(gpt2.logits)
weights = exponentials / exponentials.sum(dim=1, keepdim=True)

for ending, total in zip(gpt2.endings(), weights.sum(dim=1), strict=True):
    print(f"{ending:>28} ___   {total:.4f}")

# %% [markdown]
# `nan` means **not a number**. Some rows have no answer at all, although the code matches the formula. Worse:
# one row that adds up to 1 is wrong too. Is your version better? Try `softmax(gpt2.logits)`.

# %% [markdown]
# ## Recap
#
# - Softmax exponentiates each score and divides by the row's total. Only the gaps between scores matter.
# - A row's total is a reduction over `dim=1`. Keep it as an `(N, 1)` column, to broadcast along its row.
# - A correct formula that passes random tests can still fail on real data.
#
# **Next:** [02 · The max shift](02_max_shift.ipynb), where we find out what happened to those rows.
