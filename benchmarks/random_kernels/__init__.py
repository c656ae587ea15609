"""Small race-free TileLang kernels with their inputs, one for each seed, to hold the simulator to a GPU.

A recording names each kernel by its seed and a hash, so a change to what a seed gives needs a new recording.
"""
