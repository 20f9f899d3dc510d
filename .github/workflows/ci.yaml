# Tests every push and pull request. A tag such as v1.2.3 is also built for amd64 and arm64, and published.
name: CI

on:
  push:
    branches: ["**"]
    tags: ["v*"]
  pull_request:

permissions:
  contents: read

concurrency:
  group: ${{ github.workflow }}-${{ github.ref }}
  cancel-in-progress: ${{ github.event_name == 'pull_request' }}

defaults:
  run:
    shell: bash

jobs:
  test:
    runs-on: ubuntu-24.04
    timeout-minutes: 90
    # Debian 12 has the tests' servers as packages, and its C library is the oldest that a release supports.
    # buildah and runc need the privileges.
    container: &debian
      image: rust:1.95-bookworm
      options: --privileged --cgroupns=host --init
    steps:
      - uses: actions/checkout@v5
        with:
          persist-credentials: false
      - uses: ./.github/actions/setup
      - run: scripts/test

  plan:
    if: github.ref_type == 'tag'
    runs-on: ubuntu-24.04
    timeout-minutes: 5
    outputs:
      repository: ${{ steps.names.outputs.repository }}
      image: ${{ steps.names.outputs.image }}
    steps:
      - &checkout
        uses: actions/checkout@v5
        with:
          persist-credentials: false
      - name: Check the tag against the version and the changelog
        run: scripts/packaging/notes "$GITHUB_REF_NAME"
      - name: Name the repository and the image
        id: names
        run: |
          echo "repository=$GITHUB_SERVER_URL/$GITHUB_REPOSITORY" >>"$GITHUB_OUTPUT"
          echo "image=ghcr.io/${GITHUB_REPOSITORY,,}" >>"$GITHUB_OUTPUT"

  build:
    needs: plan
    strategy:
      matrix:
        runner: [ubuntu-24.04, ubuntu-24.04-arm]
    runs-on: ${{ matrix.runner }}
    timeout-minutes: 90
    container: *debian
    env: &names
      REPOSITORY: ${{ needs.plan.outputs.repository }}
      IMAGE: ${{ needs.plan.outputs.image }}
    steps:
      - *checkout
      - uses: ./.github/actions/setup
      - name: Update the packages that go into the image
        run: apt-get update && apt-get install --yes --only-upgrade libc6 libgcc-s1 ca-certificates
      - name: Install the tools, with Debian's etcd, which is also built for arm64
        run: |
          apt-get install --yes --no-install-recommends etcd-server
          mkdir -p .tools/bin && ln -s /usr/bin/etcd .tools/bin/
          scripts/tools
      - run: scripts/release --repository "$REPOSITORY" --image "$IMAGE"
      - name: Test the files that will be published
        run: |
          export FLEETWATCH_TEST_RELEASE=dist FLEETWATCH_TEST_REPOSITORY=$REPOSITORY FLEETWATCH_TEST_IMAGE=$IMAGE
          ETCD_UNSUPPORTED_ARCH=arm64 cargo test --locked --test e2e shipping::
      - uses: actions/upload-artifact@v5
        with:
          name: built-on-${{ matrix.runner }}
          path: dist/*-linux-*
          if-no-files-found: error

  combine:
    needs: [plan, build]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    container: *debian
    env: *names
    steps:
      - *checkout
      - uses: ./.github/actions/setup
      - uses: actions/download-artifact@v6
        with:
          pattern: built-on-*
          merge-multiple: true
          path: target/architectures
      - run: scripts/tools release
      - run: scripts/release --repository "$REPOSITORY" --image "$IMAGE" --combine target/architectures
      - uses: actions/upload-artifact@v5
        with:
          name: release
          path: dist
          if-no-files-found: error

  # The only job that may write. It compiles nothing, and runs only GitHub's own actions and the runner's programs.
  publish:
    needs: [plan, test, combine]
    runs-on: ubuntu-24.04
    timeout-minutes: 15
    permissions:
      contents: write
      packages: write
    steps:
      - *checkout
      - uses: actions/download-artifact@v6
        with:
          name: release
          path: dist
      - name: Push the images and the chart
        env:
          TOKEN: ${{ github.token }}
          IMAGE: ${{ needs.plan.outputs.image }}
        run: |
          buildah login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE%%/*}" <<<"$TOKEN"
          helm registry login --username "$GITHUB_ACTOR" --password-stdin "${IMAGE%%/*}" <<<"$TOKEN"
          scripts/publish dist
      - name: Create the release
        env:
          GH_TOKEN: ${{ github.token }}
          PRERELEASE: ${{ contains(github.ref_name, '-') }}
        run: |
          scripts/packaging/notes "$GITHUB_REF_NAME" |
            gh release create "$GITHUB_REF_NAME" --verify-tag --prerelease="$PRERELEASE" --notes-file - dist/*
