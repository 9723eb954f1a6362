"""Names in the IR that numba generates. `check` compiles nothing, so it cannot verify them."""

ARRAY_EXPRESSION = "__numba_array_expr"
ENVIRONMENT_PREFIX = "_ZN08NumbaEnv"
FUNCTION_PREFIX = "_ZN"
PARALLEL_LOOP = "__gufunc__"
RAISE = "numba_do_raise"
REFERENCE_COUNTING = ("NRT_incref", "NRT_decref")
# Prefixes of the runtime's functions, which manage memory, the GIL and exceptions.
RUNTIME = ("NRT_", "numba_gil", RAISE, "numba_unpickle")
# A compiled function first takes the addresses for its result and its exception.
HIDDEN_PARAMETERS = 2
