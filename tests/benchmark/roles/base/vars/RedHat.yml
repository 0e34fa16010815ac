---
__base_packages: [acl, ca-certificates, cronie, curl, logrotate, rsync, sudo]
base_cron_service: crond
