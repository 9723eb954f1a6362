# The same requirements as pyproject.toml, for conda. Then: pip install --no-deps -e .
name: xlalab
channels:
  - conda-forge
dependencies:
  - python>=3.11
  - pip
  - anywidget>=0.9
  - asv_runner>=0.3.2
  - capstone>=5.0.3
  - chardet>=7.4.3
  - cloudpickle>=3.0
  - filelock>=3.13
  - ipython>=8.20
  - ipywidgets>=8.1
  - json5>=0.9
  - jupyterlab>=4.4
  - line_profiler>=5.0
  - matplotlib-base>=3.9
  - ml_dtypes>=0.5
  - msgspec>=0.19
  - narwhals>=2.0
  - nbformat>=5.9
  - numba>=0.65
  - numpy>=2.0
  - packaging>=24
  - pandas>=2.2
  - platformdirs>=4.2
  - psutil>=6.0
  - pyelftools>=0.31
  - pygments>=2.18
  - rich>=13.7
  - scipy>=1.13
  - threadpoolctl>=3.5
  - typer>=0.16
  - uv>=0.8
  - wrapt>=1.16
  # Optional: the JAX bridge, and the oracle of the tests.
  - jax>=0.5
  # For the tests.
  - hypothesis
  - markdown-it-py
  - nbclient
  - pillow
  - pytest
  - pytest-timeout
  - pytest-xdist
  - pyyaml
  - pip:
      - playwright
