name: Set up kremote
description: Puts kremote on PATH as kustomize, and keeps its cache of remote bases between jobs.

inputs:
  cache:
    description: >-
      Whether to keep the cache between jobs: true, false, or auto, which is true unless the repository is public.
      A pull request from a fork can restore the cache, and so read any private base in it.
    default: auto
  proxy:
    description: The URL of a kremote daemon. Without one, each job fetches for itself.
    default: ""
  proxy-token:
    description: The daemon's token.
    default: ""
  proxy-ca:
    description: The PEM certificate of the authority that signed the daemon's, if the runner does not trust it.
    default: ""

runs:
  using: composite
  steps:
    - id: settings
      shell: bash
      env:
        CACHE: ${{ inputs.cache }}
        PRIVATE: ${{ github.event.repository.private }}
        PROXY: ${{ inputs.proxy }}
        PROXY_TOKEN: ${{ inputs.proxy-token }}
        PROXY_CA: ${{ inputs.proxy-ca }}
      run: bash "$GITHUB_ACTION_PATH/settings.sh"

    - uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kremote/build
        key: kremote-program-${{ runner.os }}-${{ runner.arch }}-${{ steps.settings.outputs.source }}

    - shell: bash
      run: bash "$GITHUB_ACTION_PATH/install.sh"

    # A saved cache is never replaced, so each run saves a new one and restores the latest.
    - if: steps.settings.outputs.cache == 'true'
      uses: actions/cache@v4
      with:
        path: ${{ runner.temp }}/kremote/cache
        key: kremote-cache-${{ github.job }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: |
          kremote-cache-${{ github.job }}-
          kremote-cache-
