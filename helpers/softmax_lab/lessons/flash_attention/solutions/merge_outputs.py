# Generated from notebooks/source/14_flash_attention.py
import numpy as np


def merge_outputs(m_a, s_a, o_a, m_b, s_b, o_b):
    """The (m, s, o) of two groups of keys together, given the (m, s, o) of each."""
    m = np.maximum(m_a, m_b)
    factor_a, factor_b = np.exp(m_a - m), np.exp(m_b - m)
    return m, s_a * factor_a + s_b * factor_b, o_a * factor_a + o_b * factor_b
