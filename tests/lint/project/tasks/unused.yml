---
- name: Show the date
  command: date
