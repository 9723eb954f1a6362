"""Generated shapes, and slow, obvious versions of the walks."""

import itertools

from hypothesis import strategies as st

from xlalab.xla.shapes import UNBOUNDED, Shape, tuple_of

TYPES = ["pred", "s4", "u8", "s32", "bf16", "f32", "f64", "c128", "f8e4m3fn"]


@st.composite
def arrays(draw, max_rank=8, sizes=range(10), dynamic=True):
    dimensions = draw(st.lists(st.sampled_from(sizes), max_size=max_rank))
    positions = range(len(dimensions))
    marked = tuple(i for i in positions if dynamic and draw(st.integers(0, 5)) == 5)
    dimensions = [UNBOUNDED if i in marked and draw(st.booleans()) else dimensions[i] for i in positions]
    order = tuple(draw(st.permutations(positions))) if dimensions and draw(st.booleans()) else None
    details = draw(st.sampled_from(["", "T(8,128)(2,1)S(1)", "E(4)"])) if order else ""
    return Shape(draw(st.sampled_from(TYPES)), tuple(dimensions), order, (), marked, details)


leaves = st.one_of(
    arrays(),
    st.sampled_from([Shape("token"), Shape("opaque"), Shape("buffer", held=Shape("f32", (3,), (0,)))]),
)


def _wrapped(shape, levels):
    for _ in range(levels):
        shape = tuple_of([Shape("token"), shape, Shape("tuple")])
    return shape


# Wrapping makes indices deep enough to leave their two slots, and to grow again on the heap.
trees = st.builds(
    _wrapped,
    st.recursive(leaves, lambda inner: st.lists(inner, max_size=7).map(tuple_of), max_leaves=20),
    st.sampled_from([0, 0, 0, 1, 3, 9]),
)


def walk(shape, order="pre", index=()):
    below = [item for i, child in enumerate(shape.children) for item in walk(child, order, (*index, i))]
    if order == "leaves" and shape.element_type == "tuple":
        return below
    return [*below, (index, shape)] if order == "post" else [(index, shape), *below]


def indices(shape, base, count, step):
    if 0 in shape.dimensions:
        return []
    axes = [range(b, b + c, s) if c else [b] for b, c, s in zip(base, count, step, strict=True)]
    major_to_minor = shape.minor_to_major[::-1] if shape.minor_to_major else range(shape.rank)
    return sorted(itertools.product(*axes), key=lambda index: [index[d] for d in major_to_minor])
