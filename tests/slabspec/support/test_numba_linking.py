import numba
import numpy as np
import pytest

from slabspec.support.numba_linking import LinkingCompiler

compile_callee = numba.njit(no_cpython_wrapper=True, no_cfunc_wrapper=True)
compile_caller = numba.njit(pipeline_class=LinkingCompiler)


def has_machine_code(dispatcher):
    (result,) = dispatcher.overloads.values()
    return bool(result.library.get_pointer_to_function(result.fndesc.llvm_func_name))


def test_callee_without_wrappers_has_no_machine_code_and_links_into_any_caller():
    callee = compile_callee(lambda x: np.full(3, x).sum())
    assert compile_caller(lambda x: callee(x))(2.0) == 6
    assert not has_machine_code(callee)
    assert numba.njit(lambda x: callee(x) + 1)(2.0) == 7


def test_callee_with_a_wrapper_is_callable_from_python():
    callee = numba.njit(lambda x: x + 1)
    assert compile_caller(lambda x: callee(x))(1) == callee(1) == 2


def test_exception_of_a_callee_propagates_and_other_compilations_are_unaffected():
    @compile_callee
    def reject_value(x):
        raise ValueError("rejected", x)

    with pytest.raises(ValueError, match="rejected"):
        compile_caller(lambda x: reject_value(x))(1)
    callee = compile_callee(lambda x: x + 1)
    assert numba.njit(lambda x: callee(x))(1) == 2
    assert has_machine_code(callee)


def test_mutually_recursive_callees():
    @compile_callee
    def is_even(n):
        if n == 0:
            return True
        return is_odd(n - 1)

    @compile_callee
    def is_odd(n):
        if n == 0:
            return False
        return is_even(n - 1)

    caller = compile_caller(lambda n: is_even(n))
    assert [caller(n) for n in range(4)] == [True, False, True, False]


def test_callee_may_use_object_mode_and_ufuncs():
    double = numba.vectorize(lambda x: 2 * x)

    @compile_callee
    def count_digits(n):
        with numba.objmode(count="int64"):
            count = len(str(n))
        return double(count)

    assert compile_caller(lambda n: count_digits(n))(123) == 6
    assert double(np.arange(2)).tolist() == [0, 2]
