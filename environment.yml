# From this folder:  conda env create -f environment.yml && conda activate softmax-lab
# Then:              softmax-lab start
# With an NVIDIA GPU, also:  pip install -c constraints.txt -e ".[gpu]"
name: softmax-lab
channels:
  - conda-forge
  - nodefaults
dependencies:
  - python=3.12
  - pytorch==2.13.0  # conda picks the CUDA build where it finds a driver, and the CPU build elsewhere
  - pip
  - pip:  # the rest, at the versions that course.py installs
      - --constraint constraints.txt
      - --editable .[slides]
