---
shell: bash
