# ruff: noqa: F821, F841


# %% exercise="ninetoothed_arrangement"
def arrangement(a, b, c):
    return tuple(vector.tile([BLOCK_SIZE]) for vector in (a, b, c))


# %% exercise="ninetoothed_application"
def application(a, b, c):
    negated = -b
    c = a + negated


# %% exercise="ninetoothed_add"
def add_tiles(left, right, result):
    result = right + left


@functools.cache
def make_add():
    def cut(left, right, result):
        return left.tile((512,)), right.tile((512,)), result.tile((512,))

    return ninetoothed.make(cut, add_tiles, [Tensor(1) for _ in range(3)])


def nt_add_1d(a, b):
    result = torch.zeros(len(a), dtype=torch.float16, device=a.device)
    kernel = make_add()
    kernel(a, b, result)
    return result


# %% exercise="ninetoothed_softmax"
@functools.cache
def make_softmax():
    def by_rows(scores, weights):
        return scores.tile((1, scores.shape[1])), weights.tile((1, weights.shape[1]))

    def one_row(scores, weights):
        shifted = scores - ntl.max(scores)
        weights = ntl.exp(shifted) * (1 / ntl.sum(ntl.exp(shifted)))

    fixed = {"constexpr": True}
    tensors = Tensor(2, other=float("-inf"), shape_options=fixed), Tensor(2, shape_options=fixed)
    return ninetoothed.make(by_rows, one_row, tensors)


@torch.no_grad()
def nt_softmax(scores):
    weights = torch.zeros_like(scores)
    make_softmax()(scores, weights)
    return weights


# %% exercise="ninetoothed_online"
@functools.cache
def make_online_softmax(width):
    def arrangement(x, y):
        return x.tile((1, width)).tile((1, -1)), y.tile((1, width)).tile((1, -1))

    def application(x, y):
        top = float("-inf")
        total = 0.0
        for k in range(x.shape[1]):
            tile = x[0, k]
            old = top
            top = ntl.maximum(ntl.max(tile), old)
            total *= ntl.exp(old - top)
            total += ntl.sum(ntl.exp(tile - top))
        for k in range(y.shape[1]):
            y[0, k] = ntl.exp(x[0, k] - top) / total

    return ninetoothed.make(arrangement, application, (Tensor(2, other=float("-inf")), Tensor(2)))


def launch(make, scores, width):
    weights = torch.empty_like(scores)
    make(width)(scores, weights)
    return weights


nt_online_softmax = functools.partial(launch, make_online_softmax)
