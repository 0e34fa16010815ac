---
dependencies:
  - role: base
