import numba
from numba import types
from numba.experimental import jitclass
from numba.extending import intrinsic, overload

from xlalab.jit import decorated, instances
from xlalab.measure.shipping.fingerprint import Fingerprint


def double(x):
    return 2 * x


class Counter:
    def __init__(self, total):
        self.total = total


def test_a_dispatcher_is_rebuilt_once_for_each_identity():
    original = numba.njit(double, fastmath=True)
    first, again, other = (
        decorated.rebuild_dispatcher(decorated.dispatcher_state(original, name)) for name in "aab"
    )
    assert decorated.is_dispatcher(first) and not decorated.is_dispatcher(double)
    assert first is again and first is not other and first is not original
    assert first(21) == 42
    assert decorated.compile_options(first)[0]["fastmath"] is True


def test_declared_signatures_and_local_types_are_options():
    declared = numba.njit("int64(int64)", locals={"x": types.int64})(double)
    assert decorated.compile_options(declared)[1:] == ({"x": types.int64}, [types.int64(types.int64)])
    assert decorated.compile_options(double) == ({}, None, [])


def test_the_function_inside_a_ufunc_or_an_intrinsic_is_reached():
    ufunc = numba.vectorize(fastmath=True)(double)
    assert decorated.compile_options(decorated.ufunc_dispatcher(ufunc))[0]["fastmath"] is True
    assert Fingerprint(ufunc).functions == Fingerprint(intrinsic(double)).functions == [double]


def test_a_stencil_gives_its_definition():
    def left(a):
        return a[-1]

    stencil = numba.stencil(left, cval=1.0)
    assert decorated.is_stencil(stencil) and not decorated.is_stencil(left)
    assert decorated.stencil_definition(stencil) == (left, "constant", {"cval": 1.0})


def test_a_jitclass_gives_its_definition_and_its_instances_their_fields():
    kind = jitclass(Counter, [("total", types.int64)])
    assert decorated.is_jitclass(kind) and not decorated.is_jitclass(Counter)
    assert decorated.jitclass_definition(kind) == (Counter, {"total": types.int64})
    assert decorated.instance_fields(kind(7)) == {"total": 7}
    assert decorated.instance_fields(instances.blank_like(kind(7))) == {"total": 0}
    assert decorated.instance_fields(Counter(7)) is None


def test_an_overload_is_found_with_its_options():
    def stub(x): ...

    def implementation(x):
        return double

    assert decorated.overloads(stub) == []
    options = {"jit_options": {"fastmath": True}, "strict": False, "inline": "always"}
    overload(stub, **options)(implementation)
    [(found, found_options)] = decorated.overloads(stub)
    assert found is implementation
    assert found_options["jit_options"]["fastmath"] is True
    assert (found_options["strict"], found_options["inline"]) == (False, "always")
