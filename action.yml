name: crashtriage audit
description: Fails a release whose native libraries would die on an old CPU, cannot load with 16 KB pages, or have no archived symbols.
inputs:
  paths:
    description: Libraries, folders, APKs, AABs, AARs, wheels, .deb or .tgz packages. One to a line; `*` and `**` are expanded.
    required: true
  cpu:
    description: The oldest CPU to support, such as cortex-a53 or x86-64-v2. One to a line, for each ABI.
    default: ""
  emulate:
    description: Also run the start-up code as that CPU. This installs Unicorn, whose licence is the GPL 2.0.
    default: "false"
  strict:
    description: Also fail on code with no guard seen.
    default: "false"
  page-size:
    description: Check that 64-bit libraries load with pages of this size, such as 16k.
    default: ""
  symbols:
    description: Check that these files, folders or archives have the symbols of every library. One to a line.
    default: ""
  baseline:
    description: An earlier output of `crashtriage audit --json`, whose findings are accepted.
    default: ""
  exclude:
    description: Patterns of names or paths to skip. One to a line.
    default: ""
  sarif:
    description: A file to write SARIF to, for code scanning.
    default: ""
runs:
  using: composite
  steps:
    - id: python
      uses: actions/setup-python@v5
      with:
        python-version: "3.12"
        update-environment: false
    - name: Install crashtriage
      shell: bash
      env:
        PYTHON: ${{ steps.python.outputs.python-path }}
        INPUT_EMULATE: ${{ inputs.emulate }}
      run: |
        "$PYTHON" -m venv "$RUNNER_TEMP/crashtriage"
        extra=""
        if [ "$INPUT_EMULATE" = true ]; then extra="[emulate]"; fi
        PATH="$RUNNER_TEMP/crashtriage/bin:$RUNNER_TEMP/crashtriage/Scripts:$PATH"
        python -m pip install --quiet "$GITHUB_ACTION_PATH$extra"
    - name: Audit
      shell: bash
      # Inputs go through the environment, so that the shell never runs a part of one.
      env:
        INPUT_PATHS: ${{ inputs.paths }}
        INPUT_CPU: ${{ inputs.cpu }}
        INPUT_EMULATE: ${{ inputs.emulate }}
        INPUT_STRICT: ${{ inputs.strict }}
        INPUT_PAGE_SIZE: ${{ inputs.page-size }}
        INPUT_SYMBOLS: ${{ inputs.symbols }}
        INPUT_BASELINE: ${{ inputs.baseline }}
        INPUT_EXCLUDE: ${{ inputs.exclude }}
        INPUT_SARIF: ${{ inputs.sarif }}
      run: |
        PATH="$RUNNER_TEMP/crashtriage/bin:$RUNNER_TEMP/crashtriage/Scripts:$PATH"
        arguments=()
        add_each_line() {
          while read -r value; do
            if [ -n "$value" ]; then arguments+=("$1=$value"); fi
          done <<< "$2"
        }
        add_each_line --cpu "$INPUT_CPU"
        add_each_line --page-size "$INPUT_PAGE_SIZE"
        add_each_line --symbols "$INPUT_SYMBOLS"
        add_each_line --baseline "$INPUT_BASELINE"
        add_each_line --exclude "$INPUT_EXCLUDE"
        if [ "$INPUT_EMULATE" = true ]; then arguments+=(--emulate); fi
        if [ "$INPUT_STRICT" = true ]; then arguments+=(--strict); fi

        # A pattern that matches nothing stays as it is, and the audit then fails for want of that file.
        shopt -s globstar 2>/dev/null || true
        IFS=$'\n'
        # shellcheck disable=SC2206
        arguments+=(-- $INPUT_PATHS)

        status=0
        summary="$RUNNER_TEMP/crashtriage-audit.md"
        rm -f "$summary"
        crashtriage audit -f markdown -o "$summary" "${arguments[@]}" || status=$?
        if [ -f "$summary" ]; then cat "$summary" >> "$GITHUB_STEP_SUMMARY"; fi
        if [ -n "$INPUT_SARIF" ]; then
          crashtriage audit -f sarif -o "$INPUT_SARIF" "${arguments[@]}" >/dev/null || status=$?
        fi
        exit "$status"
