---
web_command: date
