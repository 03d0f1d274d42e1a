# Save as .pre-commit-config.yaml, and fill in where you install maskc from.
repos:
  - repo: URL-OF-THE-MASKC-REPOSITORY
    rev: A-TAG-OR-COMMIT
    hooks:
      - id: maskc-verify
        args: [specs, --order, "2"]
      - id: maskc-check
        args: [specs/cipher.mask, --order, "2", --target, m4, --out, generated]
