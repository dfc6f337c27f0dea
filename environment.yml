# From a checkout: conda env create -f environment.yml
name: onnxlab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python>=3.11,<3.14
  - anywidget
  - ipython
  - ipywidgets
  - jupyterlab
  - matplotlib-base
  - nbformat
  - networkx
  - numpy
  - pandas
  - tqdm
  - traitlets
  - pip
  # This brings the ONNX packages too: conda-forge has no onnx-graphsurgeon, and its onnx-ir is too old.
  - pip:
      - .[hub]
