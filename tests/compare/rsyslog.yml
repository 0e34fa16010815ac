- import_playbook: debops.debops.service.rsyslog
  vars:
    # By default they come from the clock.
    cron__crontab_offset_seeds: [a, b, c, d, e, f, g, h, i]
    # By default it asks DNS for log servers.
    rsyslog__syslog_srv_rr: []
