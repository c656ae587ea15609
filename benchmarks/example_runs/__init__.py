"""The parts of benchmarks/tilelang_examples.py."""
