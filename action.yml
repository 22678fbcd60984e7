name: pgokit
description: Makes a native program faster with profile-guided optimization, and proves that it did.

inputs:
  arguments:
    description: The command and its flags, as they would follow `pgokit` in a shell.
    default: run
  working-directory:
    description: The folder that has pgokit.toml.
    default: .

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

    - name: Run pgokit
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      env:
        PGOKIT_ARGUMENTS: ${{ inputs.arguments }}
      run: node "$GITHUB_ACTION_PATH/scripts/action.js"

    - id: result
      if: ${{ !cancelled() }}
      shell: bash
      working-directory: ${{ inputs.working-directory }}
      run: |
        [ ! -e .pgokit/result.json ] || node >>"$GITHUB_OUTPUT" -e '
          const { speedup, match, delivered } = require("./.pgokit/result.json");
          console.log(`speedup=${speedup?.ratio ?? ""}\nmatch=${match ?? ""}\ndelivered=${delivered ?? ""}`);'
