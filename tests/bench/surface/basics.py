"""Creation, transfers, operators, ufuncs, reductions, sorting, products, joins and views."""

import numpy as np

import arrayd
from surface import cases


def make_inputs(side):
    """The arrays: vectors of `side` squared elements, square matrices, and rows of those."""
    rng, n = np.random.default_rng(7), side * side
    v, w = rng.uniform(0.1, 0.9, (2, n))
    return {
        "v": v,
        "w": w,
        "above_one": v + 1,
        "near_one": np.exp((v - 0.5) / side),
        "gaps": np.where(np.arange(n) % 50 == 7, np.nan, np.exp((w - 0.5) / side)),
        "z": v + 1j * w,
        "i": rng.integers(1, 1000, n),
        "j": rng.integers(1, 20, n),
        "twos": rng.integers(0, 3, n),
        "order": rng.permutation(n),
        "m": rng.random(n) < 0.5,
        "k": rng.random(n) < 0.5,
        "few": rng.permutation(n) % 1000 == 0,
        "A": v.reshape(side, side),
        "B": w.reshape(side, side),
        "P": rng.permuted(np.tile(np.arange(side), (side, 1)), axis=1),
        "r": v[:side],
        "t": w[:side],
        "edges": np.sort(w[:side]),
        "x": v,
        "X": v.reshape(side, side),
    }


def _operands(function):
    name = function.__name__
    if name.startswith("logical"):
        return ["m", "k"][: function.nin]
    if name.startswith("bitwise") or name in ("gcd", "lcm"):
        return ["i", "j"][: function.nin]
    special = {"acosh": ["above_one"], "conj": ["z"], "ldexp": ["v", "j"]}
    return special.get(name, ["v", "w"][: function.nin])


_UFUNCS = {each.__name__: each for each in vars(arrayd).values() if isinstance(each, arrayd.ufunc)}
del _UFUNCS["erf"], _UFUNCS["erfc"]  # NumPy lacks them: see models.py.
ELEMENTWISE = "\n".join(f"{name}({', '.join(_operands(f))})" for name, f in _UFUNCS.items())

# NumPy leaves the memory of `zeros` untouched, so that case has to use it.
CREATION = """
    zeros(n).__iadd__(1)  ones(n)  full(n, 2.5)  arange(n)  zeros_like(A)  ones_like(A)
    full_like(A, 2.5)  array(v)  copy(A)  A.copy()  ascontiguousarray(A.T)  asfortranarray(A)
    astype(v, float32)  v.astype(float32)  A.flatten()  eye(s).__iadd__(1)  identity(s).__iadd__(1)
    tri(s)  tril(A)  triu(A)  diag(r).__iadd__(1)  linspace(0, 1, n)  logspace(0, 1, n)
    meshgrid(r, t)  indices((s, s))  mgrid[0:s, 0:s]  fromfunction(add, (s, s))
"""
TRANSFERS = """
    array(h)  asarray(h) ~ h.copy()  to_gpu(h) ~ h.copy()  ndarray.from_array(h) ~ h.copy()
    x.set(h) ~ copyto(x, h)  v.get() ~ v.copy()  v.get(into) ~ (copyto(into, v), into)[1]
    to_numpy(v) ~ v.copy()  v.to_numpy() ~ v.copy()  v.tobytes()  v.clone() ~ v.copy()
    clone("cpu", v) ~ v.copy()  x.copy_from(w) ~ copyto(x, w)
"""
OPERATORS = """
    v + w  v * 2.5  -v  v < w  v**2  i // 7  m & k  A + r  A.T + B  x += w  A @ B  A @ r  v @ w
    v[order]  A[P[0]]  v[m]  v[few]  x[:] = w  x[1:] = w[:-1]  X[...] = r  x[order] = w  x[m] = 0.0
    x[m] += 1.0  add(v, w, out=x)  add.reduce(v)  add.accumulate(v)  add.outer(r, t)
"""
NUMERIC = """
    where(m, v, w)  clip(v, 0.3, 0.6)  v.clip(0.3, 0.6)  round(v, 2)  v.round(2)  fix(v)  z.conj()
    nan_to_num(gaps)  angle(z)  sinc(v)  isposinf(v)  isneginf(v)  isreal(z)  iscomplex(z)
    isclose(v, w)  allclose(v, w)  array_equal(v, w)
"""
REDUCTIONS = """
    sum(v)  v.sum()  sum(A, axis=0)  sum(A, axis=1)  prod(near_one)  near_one.prod()  min(v)
    v.min()  max(v)  v.max()  max(A, axis=0)  mean(v)  v.mean()  mean(A, axis=0)  var(v)  v.var()
    std(v)  v.std()  any(v > 1)  (v > 1).any()  all(v < 1)  (v < 1).all()  argmin(v)  v.argmin()
    argmax(v)  v.argmax()  argmax(A, axis=0)  argmax(A, axis=1)  count_nonzero(m)  ptp(v)
    nansum(gaps)  nanprod(gaps)  nanmin(gaps)  nanmax(gaps)  nanmean(gaps)  nanvar(gaps)
    nanstd(gaps)  nanargmin(gaps)  nanargmax(gaps)  cumsum(v)  v.cumsum()  cumprod(near_one)
    near_one.cumprod()  cumulative_sum(v)  cumulative_prod(near_one)  nancumsum(gaps)
    nancumprod(gaps)  diff(v)  average(v, weights=w)  cov(A)  corrcoef(A)
"""
ORDER = """
    sort(v)  x[:] = v; x.sort()  argsort(v)  v.argsort()  median(v)  nanmedian(gaps)
    quantile(v, 0.3)  percentile(v, 30)  searchsorted(edges, v)  edges.searchsorted(v)
    digitize(v, edges)  isin(i, P[0])  unique(i)  unique_all(i)  unique_counts(i)
    unique_inverse(i)  bincount(i)  histogram(v, 10)  histogram(v, edges)
"""
PRODUCTS = """
    matmul(A, B)  dot(A, r)  A.dot(r)  dot(v, w)  tensordot(A, B)  inner(v, w)  vecdot(A, B)
    vdot(v, w)  outer(r, t)  kron(r, t)
"""
MANIPULATION = """
    concatenate((v, w))  append(v, w)  stack((v, w))  hstack((A, B))  vstack((A, B))  dstack((A, B))
    column_stack((v, w))  tile(v, 2)  repeat(v, 2)  v.repeat(2)  repeat(v, twos)  roll(v, 3)
    pad(A, 1)  pad(A, 1, 'edge')  take(v, order)  v.take(order)  put(x, order, w)  x.put(order, w)
    take_along_axis(A, P, 1)  put_along_axis(X, P, B, 1)  copyto(x, w)  x.fill(2.5)  nonzero(m)
    m.nonzero()  flatnonzero(m)  argwhere(m)  unravel_index(order, (s, s))
    ravel_multi_index((j, j), (20, 20))
"""
# Their results hold more than one right answer, or random numbers.
UNSPECIFIED = """
    partition(v, n // 2)  argpartition(v, n - 10)  unique_values(i)  rng.random(n)
    rng.standard_normal(n)  rng.standard_exponential(n)  rng.uniform(1.0, 2.0, n)
    rng.normal(1.0, 2.0, n)  rng.exponential(2.0, n)  rng.integers(0, 100, n)  rng.choice(v, n)
    rng.permutation(n)  rng.shuffle(x)  random.rand(n)  random.randn(n)  random.randint(0, 100, n)
    random.random_sample(n)
"""
UNFILLED = "empty(n)  ndarray((s, s))  empty_like(A)  random.default_rng(7).random(2)"
VIEWS_AND_FACTS = """
    zeros(8)  array(L)  asarray(L)  asarray(v)  asanyarray(v)  ogrid[0:s, 0:s]  reshape(v, (s, s))
    v.reshape(s, s)  ravel(A)  A.ravel()  transpose(A)  A.transpose()  A.T  A.mT  v.view(int64)
    matrix_transpose(A)  moveaxis(A, 0, 1)  swapaxes(A, 0, 1)  A.swapaxes(0, 1)  squeeze(A)
    A.squeeze()  expand_dims(v, 0)  broadcast_to(r, (s, s))  broadcast_arrays(A, r)  flip(v)
    fliplr(A)  flipud(A)  rot90(A)  atleast_1d(v)  atleast_2d(v)  atleast_3d(v)  diagonal(A)
    A.diagonal()  real(z)  z.real  imag(z)  z.imag  split(v, 2)  array_split(v, 3)  hsplit(A, 2)
    vsplit(A, 2)  unstack(A)  trace(A)  A.trace()  fill_diagonal(X, 2.5)
    v[3]  A[1, 2]  v[1:-1]  A[1]  A[:, 1]  x[3] = 2.5  X[1, 2] += v[3]  v.flat[3]  float(v[3])
    v.item(3)  r.tolist()  list(r)  len(v)  A.shape  A.strides  A.ndim  A.size  A.dtype  A.itemsize
    A.nbytes  A.flags.c_contiguous  shape(A)  ndim(A)  size(A)  isscalar(v)  iscomplexobj(v)
    isrealobj(v)  broadcast_shapes((s, 1), (s,))[0]  can_cast(v.dtype, float32)  result_type(v, i)
    finfo(float32).eps  iinfo(int32).max  linspace(0, 1, 8, retstep=True)
    indices((s, s), sparse=True)
"""

_GROWING = ELEMENTWISE, CREATION, TRANSFERS, OPERATORS, NUMERIC, REDUCTIONS, ORDER, PRODUCTS
CASES = (
    cases("\n".join([*_GROWING, MANIPULATION]))
    | cases(UNSPECIFIED, has_one_answer=False)
    | cases(UNFILLED, grows=False, has_one_answer=False)
    | cases(VIEWS_AND_FACTS, grows=False)
)

# The public names that have no case, by the reason.
UNTIMED = {
    "NumPy has no daemon": """
        Device Event MemoryPool Session Stream Transfer connect default_session devices force
        memory_accessible move_to set_default_session stats synchronize transfer_to ndarray.device
        ndarray.session ndarray.to_device ndarray.wait Profile profile
    """,
    "NumPy has no transfers that run meanwhile": "to_gpu_async ndarray.get_async ndarray.set_async",
    "NumPy has no names for arrays": "NamedArray attach published unpublish ndarray.publish",
    "The group `kernels` times it beside Numba": "kernel",
    "NumPy's memory is always the caller's own": """
        DeviceAllocation from_dlpack shared_array ndarray.gpudata ndarray.map ndarray.offset
        ndarray.ptr
    """,
    "NumPy does not speak Arrow": "ArrowStream arrow_place from_arrow resolve_arrow_device",
    "the disk decides their time": "load save",
    "they are settings": "errstate seterr ndarray.setflags random.seed",
    "they are types and modules": "Scalar gpuarray ufunc vec random.Generator random.RandomState",
}
