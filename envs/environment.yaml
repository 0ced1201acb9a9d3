# The same pinned packages as ./run installs, on conda's Python. docs/running.md has the commands.
name: sparsesense
channels:
  - conda-forge
dependencies:
  - python=3.14
  - python-gil
  - c-compiler # for gensim
  - cxx-compiler
  - pip
  - pip:
      - --require-hashes
      - -r requirements.txt
