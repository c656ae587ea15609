"""The parts of scripts/record_kernel_families.py."""
