- id: maskc-verify
  name: maskc verify
  description: Proves the specs in the folders given as `args`.
  language: python
  entry: maskc verify
  args: [specs]
  files: \.(mask|mv)$
  # A change to one module can break the proof of any spec that uses it.
  pass_filenames: false

- id: maskc-check
  name: maskc compile --check
  description: Fails if generated code is stale or was edited. `args` are those of `maskc compile`.
  language: python
  entry: maskc compile --check --quiet
  always_run: true
  pass_filenames: false
