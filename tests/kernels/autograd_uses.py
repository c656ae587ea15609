"""Ways to differentiate a function of one tensor. Each takes (function, x) and returns a tuple of tensors."""

import torch
from against_torch import assert_close, assert_stands_in, compiled, like, value_and_gradient
from torch.autograd import forward_ad
from torch.func import grad, hessian, jacfwd, jacrev, jvp, vjp, vmap
from torch.utils.checkpoint import checkpoint


def scalar(function):
    """It is not linear in the result, so that the gradient that flows back depends on x as well."""

    def total(x):
        y = function(x)
        return (y * like(y, 2) + y * y / 8).sum()

    return total


def reverse(function):
    def pulled_back(x):
        y, pull = vjp(function, x)
        return pull(like(y, 3))[0]

    return pulled_back


def forward(function):
    return lambda x: jvp(function, (x,), (like(x, 4),))[1]


def dual(function, x):
    with forward_ad.dual_level():
        return tuple(forward_ad.unpack_dual(function(forward_ad.make_dual(x, like(x, 4)))))


def dual_under_no_grad(function, x):
    with torch.no_grad():
        return dual(function, x)


def dual_through_backward(function, x):
    return dual(lambda x: torch.autograd.grad(scalar(function)(x), x)[0], x.detach().requires_grad_())


def assert_backward_through_dual(ours, theirs, x):
    """torch's own functions cannot do this, so the reference goes through torch.func."""
    actual = value_and_gradient(lambda x: dual(ours, x)[1], x)
    assert_close(actual, value_and_gradient(forward(theirs), x.double()), 1e-5)


def backward_three_times(function, x):
    x = x.detach().requires_grad_()
    gradients = torch.autograd.grad(scalar(function)(x), x, create_graph=True)
    for seed in (5, 6):
        gradients += torch.autograd.grad(gradients[-1], x, like(x, seed), create_graph=True)
    return gradients


def backward_of_a_kept_graph(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    incoming = like(y)
    y.backward(incoming, retain_graph=True)
    y.backward(incoming)
    return y, x.grad, incoming


def batched_gradients(function, x):
    x = x.detach().requires_grad_()
    y = function(x)
    return torch.autograd.grad(y, x, torch.stack([like(y, 1), like(y, 2)]), is_grads_batched=True)


def checkpointed(reentrant):
    def use(function, x):
        x = x.detach().requires_grad_()
        checkpoint(scalar(function), x, use_reentrant=reentrant).backward()
        return (x.grad,)

    return use


def inference(function, x):
    with torch.inference_mode():
        inside = x.clone()
        y = function(inside)
    return y, function(inside)


def _of(transform):
    return lambda function, x: (transform(function)(x),)


def _on_a_batch(transform):
    return lambda function, x: value_and_gradient(transform(function), torch.stack([x, like(x, 7)]))


USES = {
    "grad": _of(lambda f: grad(scalar(f))),
    "vjp": _of(reverse),
    "jvp": _of(forward),
    "jacrev": _of(jacrev),
    "jacfwd": _of(jacfwd),
    "hessian": _of(lambda f: hessian(scalar(f))),
    "jacrev_of_jacrev": _of(lambda f: jacrev(jacrev(scalar(f)))),
    "reverse_of_reverse": _of(lambda f: reverse(grad(scalar(f)))),
    "forward_of_reverse": _of(lambda f: forward(grad(scalar(f)))),
    "reverse_of_forward": _of(lambda f: reverse(forward(f))),
    "forward_of_forward": _of(lambda f: forward(forward(f))),
    "third_in_reverse": _of(lambda f: reverse(reverse(grad(scalar(f))))),
    "third_forward": _of(lambda f: forward(forward(forward(f)))),
    "third_mixed": _of(lambda f: reverse(forward(grad(scalar(f))))),
    "third_forward_twice_of_reverse": _of(lambda f: forward(forward(grad(scalar(f))))),
    "vectorized_jacobian": lambda f, x: (torch.autograd.functional.jacobian(f, x, vectorize=True),),
    "double_backward_jvp": lambda f, x: torch.autograd.functional.jvp(f, x, like(x)),
    "backward_of_vmap": _on_a_batch(vmap),
    "backward_of_vmap_of_grad": _on_a_batch(lambda f: vmap(grad(scalar(f)))),
    "backward_of_grad_of_vmap": _on_a_batch(lambda f: grad(scalar(vmap(f)))),
    "backward_of_jvp_of_vmap": _on_a_batch(lambda f: forward(vmap(f))),
    "checkpoint": checkpointed(reentrant=False),
    "reentrant_checkpoint": checkpointed(reentrant=True),
} | {
    use.__name__: use
    for use in (
        dual,
        dual_under_no_grad,
        dual_through_backward,
        backward_three_times,
        backward_of_a_kept_graph,
        batched_gradients,
        inference,
    )
}

# Transforms that torch.compile traces through, from a function to a function of the same tensor.
COMPILED_TRANSFORMS = {
    "vmap": lambda f: lambda x: vmap(f)(torch.stack([x, 2 * x])),
    "grad": lambda f: grad(scalar(f)),
    "jvp": forward,
    "jvp_of_grad": lambda f: forward(grad(scalar(f))),
    "checkpoint": lambda f: lambda x: checkpoint(f, x, use_reentrant=False),
}


def assert_compiles(transform, ours, theirs, x):
    assert_stands_in(compiled(transform(ours)), transform(theirs), x, tolerance=1e-5)
