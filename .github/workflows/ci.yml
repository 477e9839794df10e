name: CI
"on": [push, pull_request]
permissions:
  contents: read
jobs:
  local:
    runs-on: ubuntu-latest
    timeout-minutes: 40
    strategy:
      fail-fast: false
      matrix:
        session: [lint, tests, conformance, mutants, lowest, newest]
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: ${{ matrix.session == 'newest' && '3.14' || '3.11' }}
      - name: Allow user namespaces, which device plugins get their own kubelet folder from
        run: sudo sysctl -w kernel.apparmor_restrict_unprivileged_userns=0
      - run: pip install nox && nox -s ${{ matrix.session }}
      - uses: actions/upload-artifact@v6
        if: always() && matrix.session == 'conformance'
        with:
          name: report-local
          path: gpuconform-report
  kind:
    runs-on: ubuntu-latest # has Docker, kind and Helm
    timeout-minutes: 60
    steps:
      - uses: actions/checkout@v5
      - uses: actions/setup-python@v6
        with:
          python-version: "3.11"
      - run: pip install nox && nox -s conformance -- --cluster kind
      - run: nox -s tests -- -n 0 -m kind
      - name: Show the summary
        if: always() && hashFiles('gpuconform-report/summary.md') != ''
        run: cat gpuconform-report/summary.md >> "$GITHUB_STEP_SUMMARY"
      - uses: actions/upload-artifact@v6
        if: always()
        with:
          name: report-kind
          path: gpuconform-report
