"""SIMD code generation for Numba. The only subpackage that uses the private APIs of Numba and llvmlite."""
