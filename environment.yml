# conda env create -f environment.yml && conda activate parlab && parlab lab
# docs/install.md says how to add a GPU.
name: parlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - charset-normalizer=3
  - cloudpickle=3
  - ipywidgets=8.1
  - jupyter_client=8
  - jupyterlab=4
  - matplotlib-base=3.11
  - mpi4py=4.1
  - mpich=5.0
  - numba=0.68
  - numpy=2.4
  - psutil=7
  - python-dateutil=2.9
  - regex=2026
  - scipy=1.18
  - threadpoolctl=3
  - tqdm=4
  - pip
  - pip:
      - -r environment-pip.txt
