# Save as .github/workflows/maskc.yml. It expects specs in specs/ and their output in generated/.
# Set the repository variable MASKC_SOURCE to a fixed revision: git+<URL of maskc>@<commit>.
name: maskc

on: [push, pull_request]

permissions:
  actions: read
  contents: read
  security-events: write

jobs:
  prove:
    runs-on: ubuntu-latest
    steps:
      - uses: actions/checkout@v4
      - uses: actions/setup-python@v5
        with:
          python-version: "3.11"
      - name: Install maskc
        run: pip install "maskc @ $MASKC_SOURCE"
        env:
          MASKC_SOURCE: ${{ vars.MASKC_SOURCE }}
      - name: Prove the specs, down to the machine code
        run: maskc verify specs --order 2 --target m4 --format sarif --out maskc.sarif
      - name: Show failed claims on their source lines
        if: ${{ !cancelled() && hashFiles('maskc.sarif') != '' }}
        uses: github/codeql-action/upload-sarif@v4
        with:
          sarif_file: maskc.sarif
          category: maskc
      - name: Check that the committed code is fresh
        run: maskc compile specs/cipher.mask --order 2 --target m4 --out generated --check
