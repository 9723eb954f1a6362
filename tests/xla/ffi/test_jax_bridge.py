import sys
from typing import NamedTuple

import cloudpickle
import numba
import numpy as np
import pytest
from numpy.testing import assert_array_equal

from tests.matrix import sampled
from tests.xla.ffi.oracle import jax
from xlalab.errors import InputError
from xlalab.xla import ffi

X, Y = np.float32([1, 2, 3]), np.float32([10, 20, 30])


@ffi.jax_kernel
@numba.njit
def axpy(x, y, out, alpha=2.0):
    if alpha == 13:
        raise ValueError("unlucky")
    for i in range(out.size):
        out[i] = alpha * x[i] + y[i]


def test_eagerly_and_under_jit():
    assert_array_equal(axpy(X, Y, out=jax.ShapeDtypeStruct((3,), np.float32)), 2 * X + Y)
    jitted = jax.jit(lambda x, y, alpha: axpy(x, y, out=x, alpha=alpha) + 1, static_argnums=2)
    assert_array_equal(jitted(X, Y, 0.5), 0.5 * X + Y + 1)
    assert_array_equal(jitted(X[:0], Y[:0], 0.5), [])
    assert 'custom_call_target="xlalab.axpy' in jitted.lower(X, Y, 0.5).compile().as_text()


def test_no_python_runs_in_the_call():
    loop = jax.jit(lambda x: jax.lax.fori_loop(0, 1000, lambda _, x: axpy(x, Y, out=x, alpha=1.0), x))
    x = loop(jax.numpy.asarray(X))
    loop(x)
    files = []
    sys.setprofile(lambda frame, event, _: files.append(frame.f_code.co_filename))
    try:
        result = loop(x).block_until_ready()
    finally:
        sys.setprofile(None)
    assert_array_equal(result, X + 2000 * Y)
    assert len(files) < 100
    assert "callback" not in loop.lower(X).as_text()


def test_under_scan_and_vmap():
    rows = np.arange(12, dtype=np.float32).reshape(4, 3)
    last, _ = jax.lax.scan(lambda total, row: (axpy(row, total, out=total), None), Y, rows)
    assert_array_equal(last, Y + 2 * rows.sum(0))
    assert_array_equal(jax.vmap(lambda row: axpy(row, Y, out=row), in_axes=1)(rows.T), 2 * rows + Y)


@pytest.mark.parametrize(("method", "leading"), [("broadcast_all", 4), *sampled([("expand_dims", 1)], 0)])
def test_a_batch_can_arrive_in_one_call(method, leading):
    @ffi.jax_kernel(vmap_method=method)
    def sizes(x, y, out):
        for i in range(out.size):
            out.flat[i] = x.flat[i] + 100 * y.shape[0]

    rows = np.arange(12, dtype=np.float32).reshape(4, 3)
    assert_array_equal(jax.jit(jax.vmap(lambda row: sizes(row, Y, out=row)))(rows), rows + 100 * leading)


def test_under_custom_vjp():
    @jax.custom_vjp
    def f(x, y):
        return axpy(x, y, out=x, alpha=3.0)

    f.defvjp(
        lambda x, y: (f(x, y), None), lambda _, g: (axpy(g, jax.numpy.zeros_like(g), out=g, alpha=3.0), g)
    )
    gradient = jax.grad(lambda x, y: (f(x, y) ** 2).sum(), argnums=(0, 1))
    assert_array_equal(jax.jit(gradient)(X, Y), [6 * (3 * X + Y), 2 * (3 * X + Y)])
    assert_array_equal(jax.vmap(gradient)(X[None], Y[None])[1], [2 * (3 * X + Y)])


@pytest.mark.parametrize("variant", ["old", *sampled(["new", "best"], 0)])
def test_several_outputs_of_any_rank_and_a_transposed_input(variant):
    @ffi.jax_kernel(variant=variant)
    def summarise(*arrays):
        matrix, first_row, negative = arrays
        for j in range(matrix.shape[1]):
            first_row[j] = matrix[0, j]
        negative[()] = matrix[1, 0] < 0

    out = [jax.ShapeDtypeStruct((2,), np.int64), np.zeros((), bool)]
    row, negative = jax.jit(lambda m: summarise(m.T, out=out))(np.int32([[1, -2, 3], [4, 5, 6]]))
    assert (row.tolist(), row.dtype, negative.item()) == ([1, 4], np.int32, True)


class Limits(NamedTuple):
    low: float
    steps: list


def test_attributes_of_every_kind_keep_their_values():
    @ffi.jax_kernel
    def report(mode, out, *, flag, nested):
        out[0], out[1], out[2] = len(mode), flag, nested.count - 2**40
        out[3], out[4] = nested.limits.steps[1], nested.limits.low

    for low in (0.0, -0.0):
        nested = {"limits": Limits(low, [5, 6]), "count": 2**40 + 1}
        result = report(out=np.zeros(5, np.float32), mode="añ", flag=True, nested=nested)
        assert np.asarray(result).tobytes() == np.float32([2, 1, 1, 6, low]).tobytes()


def test_a_float_attribute_keeps_its_sign_and_its_precision():
    zeros = np.float32([-0.0] * 3)
    assert [np.signbit(axpy(X, zeros, out=X, alpha=alpha)[0]) for alpha in (0.0, -0.0)] == [False, True]
    assert axpy(X, -X, out=X, alpha=1 + 2**-40)[0] == 2**-40


def test_a_cell_run_again_replaces_its_kernel_and_leaves_the_old_one_working():
    def cell(value):
        @ffi.jax_kernel
        @numba.njit("void(float32[:], float32[:])")
        def fill(x, out):
            out[0] = value

        return jax.jit(lambda x: fill(x, out=x))

    first = cell(1).lower(X[:1]).compile()
    assert [cell(2)(X[:1])[0], first(X[:1])[0]] == [2, 1]


def test_a_kernel_sent_to_a_worker_registers_itself_anew():
    axpy(X, Y, out=X)
    sent = cloudpickle.dumps(axpy)
    assert b"xlalab.axpy" not in sent
    assert_array_equal(cloudpickle.loads(sent)(X, Y, out=X), 2 * X + Y)


def test_a_kernel_that_raises_gives_a_jax_error():
    unlucky = jax.jit(lambda x: jax.lax.fori_loop(0, 3, lambda _, x: axpy(x, x, out=x, alpha=13.0), x))
    with pytest.raises(jax.errors.JaxRuntimeError, match="UNKNOWN: ValueError: unlucky"):
        unlucky(X).block_until_ready()
    assert_array_equal(axpy(X, Y, out=X), 2 * X + Y)


def test_an_exception_that_numba_would_drop_is_warned_of():
    @numba.njit
    def checked(value):
        if value < 0:
            raise ValueError("negative")
        return value

    @ffi.jax_kernel
    @numba.njit(parallel=True)
    def copy(x, out):
        for i in numba.prange(x.size):
            out[i] = checked(x[i])

    with pytest.raises(InputError, match="copy can raise inside a parallel loop"):
        jax.eval_shape(lambda: copy(X, out=X))


def test_a_handler_can_be_registered_by_hand_and_xla_gets_its_errors():
    handler = ffi.Binding().arg(ffi.Buffer("s32", 1)).ret(ffi.Buffer("f32", 2)).to(lambda x, out: None, "new")
    jax.ffi.register_ffi_target("xlalab-by-hand", jax.ffi.pycapsule(handler.address), platform="cpu")
    with pytest.raises(
        jax.errors.JaxRuntimeError, match=r"INVALID_ARGUMENT: bad operands at 0, 1: .* s32 but got f32"
    ):
        jax.ffi.ffi_call("xlalab-by-hand", jax.ShapeDtypeStruct((3,), np.float32))(X).block_until_ready()


def test_an_index_out_of_bounds_is_an_error_whichever_sizes_came_before():
    @numba.njit
    def element(x, i):
        return x[i]

    @ffi.jax_kernel
    @numba.njit(parallel=True)
    def shifted(x, out, by=0):
        for i in numba.prange(out.size):
            out[i] = element(x, i + by)

    for _ in range(2):
        assert_array_equal(shifted(X, out=X), X)
        assert_array_equal(shifted(X, out=X[:2], by=1), X[1:])
        for size, by in (5, 0), (3, 1), (2, 10**12):
            with pytest.raises(Exception, match="IndexError: index is out of bounds"):
                shifted(X, out=np.empty(size, np.float32), by=by).block_until_ready()


def test_an_output_that_is_not_written_in_full_is_an_error():
    @ffi.jax_kernel
    def double(x, flags, out, slip):
        flags[:] = 255  # An answer may look like a marker.
        if slip == 0:
            out[:] = 2 * x
        elif slip == 1:
            out = 2 * x
        elif slip == 2:
            out[1:] = 2 * x[1:]
        else:
            out += 2 * x

    out = [np.empty(2, np.uint8), X]
    assert [each.tolist() for each in double(X, out=out, slip=0)] == [[255, 255], [2, 4, 6]]
    for slip in 1, 2, 3:
        with pytest.raises(Exception, match="double leaves elements of an output unwritten"):
            jax.block_until_ready(double(X, out=out, slip=slip))


def scribble(x, out):
    x[0] = 0


@pytest.mark.parametrize(
    ("attempt", "message"),
    [
        (lambda: axpy(X, Y), "out must give"),
        (lambda: axpy(X, Y, out=(3,)), "out must give"),
        (lambda: axpy(X, out=X), "no value for 'out'"),
        (lambda: axpy(X, Y, X, Y, out=X), "takes 4 arrays, not 5"),
        (lambda: axpy(X, Y, 2.0, out=X), "would get an output in 'alpha'"),
        (lambda: axpy(X, Y, out=X, alhpa=1.0), "unknown attribute 'alhpa'"),
        (lambda: axpy(X, Y, out=X, alpha=None), "attribute 'alpha' must be"),
        (lambda: axpy(X, Y, out=X, alpha=1j), "JAX cannot pass"),
        (lambda: axpy(X, Y, out=X, alpha=np.uint64(2**63)), "JAX cannot pass"),
        (lambda: axpy(X, Y, out=X, alpha={"a b": 1}), "becomes a namedtuple"),
        (lambda: jax.jit(lambda alpha: axpy(X, Y, out=X, alpha=alpha))(1.0), "'alpha' is traced"),
        (lambda: axpy(X.astype(jax.numpy.bfloat16), Y, out=X), "cannot compute on bf16"),
        (lambda: axpy("text", Y, out=X), "input 0 of axpy"),
        (lambda: ffi.jax_kernel(scribble)(X, out=X), "setitem.readonly array"),
        (lambda: ffi.jax_kernel(lambda x, out: x[0])(X, out=X), "returns float32"),
        (lambda: ffi.jax_kernel(scribble, vmap_method="fast"), "choose from sequential"),
        (lambda: ffi.jax_kernel(scribble, variant="fast"), "choose from old"),
    ],
)
def test_bad_input_gets_one_line(attempt, message):
    with pytest.raises(InputError, match=message) as raised:
        attempt()
    assert "\n" not in str(raised.value)
