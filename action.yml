name: pgokit
description: Makes a native program faster with profile-guided optimization, and proves that it did.

inputs:
  arguments:
    description: The command and its flags, as they would follow `pgokit` in a shell.
    default: run
  working-directory:
    description: The folder that has pgokit.toml.
    default: .
  cache-size:
    description: How much of the cache of compiles to keep between jobs, such as 500M. With 0 there is no cache.
    default: 1G

outputs:
  speedup:
    description: The measured speed-up, or nothing if there was no measurement.
    value: ${{ steps.result.outputs.speedup }}
  match:
    description: The share of the training's counts that the build used.
    value: ${{ steps.result.outputs.match }}
  delivered:
    description: '`optimized`, `baseline` or nothing.'
    value: ${{ steps.result.outputs.delivered }}

runs:
  using: composite
  steps:
    - name: Build pgokit
      shell: bash
      working-directory: ${{ github.action_path }}
      run: '[ -e dist/cli.js ] || { npm ci --ignore-scripts --no-audit --no-fund && node scripts/build.js; }'

    # Runners have rustup's minimal profile, and only the llvm-profdata of rustc's own LLVM is sure to read its counts.
    - name: Install llvm-profdata for Rust
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        if command -v rustup >/dev/null && [ -n "$(find . -maxdepth 3 -name Cargo.toml)" ]; then
          rustup component add llvm-tools-preview || echo "::warning title=pgokit::rustup could not install llvm-tools."
        fi

    - id: folders
      shell: bash
      run: echo "compiles=${XDG_CACHE_HOME:-${LOCALAPPDATA:-$HOME/.cache}}/pgokit/compiles" >>"$GITHUB_OUTPUT"

    # Instrumented objects hold the name that is in raw-folder.json. A saved cache never changes, so each job saves a new one.
    - id: restore
      if: ${{ inputs.cache-size != '0' }}
      uses: actions/cache/restore@v4
      with:
        path: |
          ${{ steps.folders.outputs.compiles }}
          ${{ inputs.working-directory }}/.pgokit/raw-folder.json
        key: pgokit-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ strategy.job-index }}-${{ github.run_id }}-${{ github.run_attempt }}
        restore-keys: pgokit-${{ runner.os }}-${{ runner.arch }}-${{ github.job }}-${{ strategy.job-index }}-

    # On Windows, bash would put Git's `link` ahead of Microsoft's on PATH.
    - name: Run pgokit
      shell: node {0}
      working-directory: ${{ inputs.working-directory }}
      env:
        PGOKIT_ARGUMENTS: ${{ inputs.arguments }}
        PGOKIT_CACHE_SIZE: ${{ inputs.cache-size }}
      run: import(require('node:url').pathToFileURL(`${process.env.GITHUB_ACTION_PATH}/scripts/action.js`))

    - if: ${{ !cancelled() && inputs.cache-size != '0' }}
      uses: actions/cache/save@v4
      with:
        path: |
          ${{ steps.folders.outputs.compiles }}
          ${{ inputs.working-directory }}/.pgokit/raw-folder.json
        key: ${{ steps.restore.outputs.cache-primary-key }}

    - id: result
      if: ${{ !cancelled() }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        [ ! -e .pgokit/result.json ] || node >>"$GITHUB_OUTPUT" -e '
          const { speedup, match, delivered } = require("./.pgokit/result.json");
          console.log(`speedup=${speedup?.ratio ?? ""}\nmatch=${match ?? ""}\ndelivered=${delivered ?? ""}`);'
