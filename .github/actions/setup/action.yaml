name: Set up
description: Gives the Rust container what scripts/tools does not install
runs:
  using: composite
  steps:
    - uses: actions/setup-node@v5
      with:
        node-version: 22
        package-manager-cache: false
    - uses: mamba-org/setup-micromamba@v2
      with:
        init-shell: none
    - shell: bash
      run: |
        rustup component add clippy rustfmt
        # The checkout belongs to the runner's user, and the container runs as root.
        git config --global --add safe.directory "$GITHUB_WORKSPACE"
