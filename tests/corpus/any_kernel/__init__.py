"""Two sets of fifteen right kernels and fifteen wrong ones, none a softmax, each with its call of `verify`.

They are model-written and model-labelled, without sight of `verify`'s code.
"""
