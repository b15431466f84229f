name: Set up hopbench
description: Python, and .venv as `make setup` builds it

runs:
  using: composite
  steps:
    - uses: actions/setup-python@v6
      with:
        python-version: "3.11"
    # PyPI's torch brings gigabytes of CUDA libraries, once for .venv and once for asv.
    - name: Free disk space
      shell: bash
      run: sudo rm -rf /usr/local/lib/android /usr/share/dotnet
    # Ubuntu 24.04 forbids the private namespaces that the hazards and the two-host test run in.
    - name: Allow user namespaces
      shell: bash
      run: sudo sysctl kernel.apparmor_restrict_unprivileged_userns=0
    - shell: bash
      run: make setup
