- hosts: all
  roles: [community.zabbix.zabbix_agent]
  vars:
    zabbix_manage_repo: false
    zabbix_agent_version: 6.0
    zabbix_agent_install_agent_only: true
    zabbix_agent_server: 127.0.0.1
    zabbix_agent_serveractive: 127.0.0.1
    zabbix_agent_logfile: /var/log/zabbix-agent/zabbix_agentd.log
    zabbix_agent_tlsconnect: psk
    zabbix_agent_tlsaccept: psk
    zabbix_agent_tlspsk_secret: 0123456789abcdef0123456789abcdef
    zabbix_agent_tlspskidentity: debian
